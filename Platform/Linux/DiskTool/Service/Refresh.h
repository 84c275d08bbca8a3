/** @file
  Decides when the pins and the boot loader's data are read into the cache again.

  Reading the raw volume is not harmless. A write that passes the cache by drops the cached copy before the slow drive
  has the new bytes. A read of that range in between caches the old bytes, for good. File systems never read what they
  are writing, but a reader of the raw volume can, so it must not be admitted while such a write may be under way.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_REFRESH_H_
#define SERVICE_REFRESH_H_

#include <Base.h>

/** Starts a refresh if one is due. Returns the SystemMilliseconds() at which to be called again. **/
INT64 RefreshTick (VOID);

#endif
