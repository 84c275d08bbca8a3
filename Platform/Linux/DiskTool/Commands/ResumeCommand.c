/** @file
  The subcommand resume, with which the initramfs carries out a request.

  The request stays until the job has ended, so a power cut leads back here. A refusal ends it too.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "System/Table.h"
#include "Common/Refusal.h"
#include "Runtime/Session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/// What the initramfs takes to mean that the disks are no longer as firmware saw them.
#define EXIT_DISKS_CHANGED 10

#define DRIVE_WAIT_SECONDS 30

/// A job that hangs the machine each time must not do so for ever.
#define MAX_ATTEMPTS 10

/** Prints a line, and leaves it in the kernel's log for those whose console a splash screen hides. **/
STATIC VOID
Announce (IN CONST CHAR8 *Job, IN CONST CHAR8 *Outcome, IN CONST CHAR8 *Detail)
{
  CHAR8 Line[900];

  snprintf (Line, sizeof (Line), "<5>TierCache: %s %s%s", Job, Outcome, Detail);
  puts (Line + strlen ("<5>"));
  fflush (stdout);
  SystemWrite (SystemPath ("/dev/kmsg"), Line);
}

STATIC BOOLEAN
CheckDriver (VOID)
{
  HAND_OFF_TABLE *Table = AllocateOrExit (sizeof (*Table));
  HAND_OFF_STATUS Status = HandOffLoad (NULL, Table);

  free (Table);
  return (Status == HandOffOk) || (Status == HandOffNewer) ||
         REFUSE ("The firmware did not run the TierCache driver at this boot, so the disk would not start again.");
}

STATIC BOOLEAN
WaitForDrives (IN OUT SESSION *Session, IN CONST REQUEST *Request)
{
  for (UINTN Second = 0; Second <= DRIVE_WAIT_SECONDS; Second++) {
    if (
      TargetLocate (&Session->Backing, &Request->Backing) &&
      ((Session->Cache == NULL) || TargetLocate (Session->Cache, &Request->Cache))) {
      return TRUE;
    }

    sleep (1);
  }

  return FALSE;
}

STATIC BOOLEAN
CarryOut (IN OUT SESSION *Session, IN OUT REQUEST *Request)
{
  if (++Request->Attempts > MAX_ATTEMPTS) {
    return REFUSE ("It was cut off %d times. Run the command again.", MAX_ATTEMPTS);
  }

  Session->Kind = Request->Kind;
  Session->Flags = Request->Flags;
  Session->ExpectedGuid = Request->DiskGuid;
  Session->Cache = (Request->Cache.DriveSize != 0) ? &Session->CacheStorage : NULL;

  // Storing the count also shows that the request can be removed afterwards, and so runs only once.
  return RequestStore (Request) && (!Request->NeedsDriver || CheckDriver ()) && WaitForDrives (Session, Request) &&
         SessionPrepare (Session) && SessionRun (Session);
}

int
ResumeCommand (int Count, char **Arguments)
{
  STATIC SESSION Session;
  STATIC REQUEST Request;
  REQUEST_STATUS Status;
  BOOLEAN Done = FALSE;

  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  Status = RequestLoad (&Request);
  if (Status == RequestAbsent) {
    return 0;
  }

  if (Status == RequestUnintelligible) {
    Announce (
      "a request",
      "was dropped: ",
      "it is damaged, or from another release. Update the initramfs, and run the command again.");
  } else {
    Announce (JobName (Request.Kind), "was requested. If power fails, it goes on at the next boot.", "");
    Done = CarryOut (&Session, &Request);
    Announce (JobName (Request.Kind), Done ? "is done." : "was not done. ", Done ? "" : RefusalText ());
  }

  if (!RequestRemove ()) {
    Announce ("the request", "is still stored. ", RefusalText ());
  }

  return Session.Wrote ? EXIT_DISKS_CHANGED : Done ? 0 : EXIT_REFUSED;
}
