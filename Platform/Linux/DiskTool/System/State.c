/** @file
  What this boot has learnt so far.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/State.h"
#include "Common/Refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOB_WAIT_MILLISECONDS 20000

STATIC CONST CHAR8 *CONST mFolders[] = {
  [StateFlag] = "",
  [StateStarted] = "started/",
  [StateRenamed] = "renamed/",
  [StateProblem] = "problems/",
  [StateBlocked] = "blocked/",
  [StateRejected] = "rejected/",
  [StateOffered] = "offered/",
  [StateAttached] = "attached/",
  [StateMarked] = "marked/",
  [StateWriteback] = "writeback/",
  [StatePaused] = "sleeping/",
  [StateWriteCacheOff] = "write-cache-off/",
  [StateSteering] = "steering/",
  [StateHold] = "admit/",
  [StateRefetch] = "refetch/",
  [StateRefreshed] = "refreshed/",
  [StateOtherReads] = "other-reads/",
  [StateAlert] = "alerts/",
  [StateAlerted] = "alerted/",
  [StateStuck] = "stuck/",
  [StateGivenUp] = "given-up/",
  [StateRenewFailed] = "renew-failed/",
  [StateJob] = "jobs/",
  [StateWarned] = "warned/",
};

PATH
StatePath (IN STATE_KIND Kind, IN CONST CHAR8 *Name)
{
  return SystemPath ("/run/tiercache/%s%s", mFolders[Kind], Name);
}

STATIC PATH
PrepareRecord (IN STATE_KIND Kind, IN CONST CHAR8 *Name)
{
  mkdir (StatePath (StateFlag, "").Text, 0755);
  mkdir (StatePath (Kind, "").Text, 0755);
  return StatePath (Kind, Name);
}

BOOLEAN
StateHas (IN STATE_KIND Kind, IN CONST CHAR8 *Name)
{
  return SystemHas (StatePath (Kind, Name));
}

WORD
StateRead (IN STATE_KIND Kind, IN CONST CHAR8 *Name)
{
  return SystemRead (StatePath (Kind, Name));
}

VOID
StateWrite (IN STATE_KIND Kind, IN CONST CHAR8 *Name, IN CONST CHAR8 *Text)
{
  SystemWriteWith (PrepareRecord (Kind, Name), O_CREAT | O_TRUNC, Text);
}

VOID
StateAppend (IN STATE_KIND Kind, IN CONST CHAR8 *Name, IN CONST CHAR8 *Line)
{
  SystemWriteWith (PrepareRecord (Kind, Name), O_CREAT | O_APPEND, Line);
}

BOOLEAN
StateRemove (IN STATE_KIND Kind, IN CONST CHAR8 *Name)
{
  return unlink (StatePath (Kind, Name).Text) == 0;
}

int
StateLock (VOID)
{
  int Lock = open (PrepareRecord (StateFlag, "lock").Text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

  if (Lock >= 0) {
    flock (Lock, LOCK_EX);
  }

  return Lock;
}

int
StateLockJob (IN CONST CHAR8 *Backing)
{
  INT64 Deadline = SystemMilliseconds () + JOB_WAIT_MILLISECONDS;
  int Lock = open (PrepareRecord (StateJob, Backing).Text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

  if (Lock < 0) {
    RefusalSet ("%s cannot be made: %s.", StatePath (StateJob, Backing).Text, strerror (errno));
    return -1;
  }

  while (flock (Lock, LOCK_EX | LOCK_NB) != 0) {
    if (!SystemPause (Deadline)) {
      RefusalSet (
        "Another command, or the service, is at work on the volume on /dev/%s. `journalctl -t tiercache` shows what "
        "the service does. Try again when it has finished.",
        Backing);
      close (Lock);
      return -1;
    }
  }

  return Lock;
}

VOID
StateUnlock (IN int Lock)
{
  if (Lock >= 0) {
    close (Lock);
  }
}

VOID
Note (IN CONST CHAR8 *Format, ...)
{
  CHAR8 Line[1024];
  va_list Arguments;

  va_start (Arguments, Format);
  vsnprintf (Line, sizeof (Line), Format, Arguments);
  va_end (Arguments);

  printf ("TierCache: %s\n", Line);
  fflush (stdout);
  StateAppend (StateFlag, "notes", Line);
}

BOOLEAN
IsNews (IN CONST CHAR8 *Topic, IN CONST CHAR8 *Name)
{
  WORD Record;
  BOOLEAN Known;

  snprintf (Record.Text, sizeof (Record.Text), "%.64s-%.128s", Topic, Name);
  Known = StateHas (StateWarned, Record.Text);
  StateWrite (StateWarned, Record.Text, "");
  return !Known;
}
