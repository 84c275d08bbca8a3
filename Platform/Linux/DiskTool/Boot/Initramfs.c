/** @file
  TierCache's step in the initramfs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Initramfs.h"
#include "Boot/Listed.h"
#include "Boot/Problem.h"
#include "Boot/Resume.h"
#include "Boot/Root.h"
#include "Common/Device.h"
#include "Common/Refusal.h"
#include "System/State.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WAIT_OPTION       "tiercache.wait="
#define USUAL_WAIT        10
#define MAX_WAIT_DIGITS   4
#define POLL_MICROSECONDS 200000

typedef struct {
  BOOLEAN Off;
  INT64 WaitSeconds;
} OPTIONS;

STATIC OPTIONS
ReadOptions (VOID)
{
  CHAR8 *Words = SystemReadText (SystemPath ("/proc/cmdline"));
  OPTIONS Options = { FALSE, USUAL_WAIT };
  CHAR8 *Rest;

  for (CHAR8 *Word = strtok_r (Words, " \t\n", &Rest); Word != NULL; Word = strtok_r (NULL, " \t\n", &Rest)) {
    Options.Off = Options.Off || (strcmp (Word, "tiercache.off") == 0);
    if (strncmp (Word, WAIT_OPTION, strlen (WAIT_OPTION)) == 0) {
      CONST CHAR8 *Number = Word + strlen (WAIT_OPTION);
      UINTN Digits = strspn (Number, "0123456789");

      if ((Digits > 0) && (Digits <= MAX_WAIT_DIGITS) && (Number[Digits] == '\0')) {
        Options.WaitSeconds = strtoll (Number, NULL, 10);
      } else {
        printf ("TierCache: ignoring %s, which is not a number of seconds below 10000\n", Word);
      }
    }
  }

  free (Words);
  return Options;
}

STATIC VOID
StartListed (IN CONST HAND_OFF_TABLE *Table, IN INT64 WaitSeconds)
{
  // After a request, members that firmware saw may rightly be gone.
  BOOLEAN Converted = StateHas (StateFlag, FLAG_CONVERTED);
  INT64 Deadline = SystemMilliseconds () + (Converted ? 0 : WaitSeconds * 1000);
  VISIBLE *Visible = AllocateOrExit (sizeof (*Visible));
  int Lock = StateLock ();

  VisibleAddAll (Visible);
  while (!ListedHaveArrived (Table, Visible) && (SystemMilliseconds () < Deadline)) {
    usleep (POLL_MICROSECONDS);
    VisibleAddAll (Visible);
  }

  ListedStartAll (Table, Visible);
  if (!Converted) {
    ListedReportMissing (Table, Visible);
  }

  ProblemShowAll ();
  StateUnlock (Lock);
  VisibleClose (Visible);
  free (Visible);
}

STATIC VOID
FollowFirmware (IN INT64 WaitSeconds)
{
  HAND_OFF_TABLE *Table = AllocateOrExit (sizeof (*Table));
  HAND_OFF_STATUS Status = HandOffLoad (NULL, Table);

  if ((Status != HandOffOk) && (Status != HandOffAbsent)) {
    printf ("TierCache: %s\n", HandOffStatusText (Status));
  }

  if (Table->VolumeCount > 0) {
    StateWrite (StateFlag, FLAG_NEEDED, "");
    StartListed (Table, WaitSeconds);
  }

  free (Table);
}

BOOLEAN
InitramfsStart (VOID)
{
  OPTIONS Options = ReadOptions ();

  (VOID) SYSTEM_RUN ("modprobe", "bcache");
  if (Options.Off) {
    StateWrite (StateFlag, FLAG_OFF, "");
  } else {
    // On a second run, udev may have registered members already.
    if (!StateHas (StateFlag, FLAG_RELEASED)) {
      ResumeRequest ();
    }

    FollowFirmware (Options.WaitSeconds);
  }

  StateWrite (StateFlag, FLAG_RELEASED, "");
  (VOID) SYSTEM_RUN ("udevadm", "trigger", "--action=change", "--subsystem-match=block");
  (VOID) SYSTEM_RUN ("udevadm", "settle");
  return !RootIsBlocked () || REFUSE ("the root file system is on a volume that cannot start.");
}
