/** @file
  Decides when the pins and the boot loader's data are read into the cache again.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Refresh.h"
#include "System/System.h"

#define FIRST_MILLISECONDS  30000
#define REPEAT_MILLISECONDS (4LL * 60 * 60 * 1000)

INT64
RefreshTick (VOID)
{
  STATIC INT64 Due;
  INT64 Now = SystemMilliseconds ();

  if (Due == 0) {
    Due = Now + FIRST_MILLISECONDS;
  } else if (Now >= Due) {
    // It reads the owner's files, which the service's sandbox hides.
    SYSTEM_RUN ("systemctl", "--no-block", "start", "tiercache-refresh.service");
    Due = Now + REPEAT_MILLISECONDS;
  }

  return Due;
}
