/** @file
  What this boot has learnt so far.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/State.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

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
