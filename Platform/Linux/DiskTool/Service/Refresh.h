/** @file
  Decides when the pins and the boot loader's data are read into the cache again.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_REFRESH_H_
#define SERVICE_REFRESH_H_

#include <Base.h>

/** Starts a refresh if one is due. Returns the SystemMilliseconds() at which to be called again. **/
INT64 RefreshTick (VOID);

#endif
