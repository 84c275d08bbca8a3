/** @file
  What BcacheLib and VolumeLib need from Linux: memory, random numbers, and a place to show progress.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/LibraryServices.h"
#include "Common/Progress.h"
#include "Common/Refusal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

STATIC VOID *
Allocate (BCACHE_HOST *This, UINTN Size)
{
  (void)This;
  return malloc (Size);
}

STATIC VOID
Free (BCACHE_HOST *This, VOID *Memory)
{
  (void)This;
  free (Memory);
}

STATIC VOID
Random (BCACHE_HOST *This, UINT8 *Bytes)
{
  (void)This;
  while (getrandom (Bytes, BCACHE_UUID_SIZE, 0) != BCACHE_UUID_SIZE) {
    if (errno != EINTR) {
      RefusalFatal ("Linux gives no random numbers, so no UUID can be made.");
    }
  }
}

STATIC VOID
Progress (BCACHE_HOST *This, BCACHE_TASK Task, UINT64 Done, UINT64 Total)
{
  (void)This;
  if (Task == BcacheTaskWriteBack) {
    ShowProgress ("Writing back", Done, Total);
  }
}

BCACHE_HOST gLibraryServices = { Allocate, Free, Random, Progress };
