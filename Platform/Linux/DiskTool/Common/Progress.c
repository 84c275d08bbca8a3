/** @file
  Shows how far a long task has got.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Progress.h"

#include <stdio.h>
#include <string.h>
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
