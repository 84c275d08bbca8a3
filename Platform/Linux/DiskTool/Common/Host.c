/** @file
  Memory, randomness and progress for the libraries, on Linux.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Host.h"
#include "Common/Refusal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define BAR "##############################"

STATIC int mShownPercent = -1;

VOID
BreakProgress (VOID)
{
  if ((mShownPercent >= 0) && isatty (STDERR_FILENO)) {
    (void)fputc ('\n', stderr);
  }

  mShownPercent = -1;
}

VOID
ShowProgress (IN CONST CHAR8 *Task, IN UINT64 Done, IN UINT64 Total)
{
  int Width = (int)strlen (BAR);
  int Percent = (Done >= Total) ? 100 : (int)(Done * 100 / Total);

  if (Percent == mShownPercent) {
    return;
  }

  if (isatty (STDERR_FILENO)) {
    (void)fprintf (stderr, "\r%s [%-*.*s] %3d%%", Task, Width, Percent * Width / 100, BAR, Percent);
  } else if ((mShownPercent < 0) || (Percent / 10 != mShownPercent / 10)) {
    (void)fprintf (stderr, "%s: %d%%\n", Task, Percent);
  }

  mShownPercent = Percent;
  if (Percent == 100) {
    BreakProgress ();
  }
}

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

BCACHE_HOST gHost = { Allocate, Free, Random, Progress };
