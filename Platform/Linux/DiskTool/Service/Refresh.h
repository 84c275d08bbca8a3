/** @file
  Decides when the pins and the boot loader's data are read into the cache again.

  Each refresh leaves a record StateRefreshed of three numbers: the bytes that pins take of the cache, and the fast
  drive's counts of bytes read and written when it began, plus what it added to them itself.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_REFRESH_H_
#define SERVICE_REFRESH_H_

#include "System/Settings.h"

/** Takes note of which caches there are. A new one gets a refresh soon. **/
VOID
RefreshSurvey (IN LIVE_BACKINGS List);

/** Starts a refresh if one is due. Returns the SystemMilliseconds() at which to be called again. **/
INT64 RefreshTick (VOID);

#endif
