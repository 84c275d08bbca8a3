/** @file
  Carries out the request that `tiercache enable`, `disable` or `attach` left in a firmware variable.

  The request stays until the job has ended, so a power cut leads back here. A refusal ends it too.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Resume.h"
#include "Boot/Hibernation.h"
#include "Boot/Route.h"
#include "System/State.h"
#include "Common/Refusal.h"
#include "Runtime/Session.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#define VARIABLES "/sys/firmware/efi/efivars"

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

/** A drive that came late can bring a hibernated system that the first look missed. **/
STATIC BOOLEAN
CheckNoLateImage (IN CONST REQUEST *Request)
{
  (VOID) SYSTEM_RUN ("udevadm", "settle");
  return (Request->Kind != JobEnable) || HibernationCheckNone ();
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
  return RequestStore (Request) && (!Request->NeedsDriver || RouteCheckInstalled ()) &&
         WaitForDrives (Session, Request) && CheckNoLateImage (Request) && SessionPrepare (Session) &&
         SessionRun (Session);
}

/** udev may have started LVM or RAID already, which keeps the disk busy. It starts them again afterwards. **/
STATIC BOOLEAN
CarryOutOnIdleDisks (IN OUT REQUEST *Request)
{
  SESSION *Session = AllocateOrExit (sizeof (*Session));
  BOOLEAN Done;

  (VOID) SYSTEM_RUN ("lvm", "vgchange", "--activate", "n", "--sysinit");
  (VOID) SYSTEM_RUN ("mdadm", "--stop", "--scan");
  (VOID) SYSTEM_RUN ("udevadm", "settle");
  Done = CarryOut (Session, Request);
  if (Session->Wrote) {
    StateWrite (StateFlag, FLAG_CONVERTED, "");
  }

  if (Session->Warning[0] != '\0') {
    Note ("%s", Session->Warning);
  }

  free (Session);
  (VOID) SYSTEM_RUN ("udevadm", "settle");
  if (SYSTEM_RUN ("lvm", "version")) {
    (VOID) SYSTEM_RUN ("udevadm", "trigger", "--action=add", "--subsystem-match=block");
  }

  return Done;
}

STATIC VOID
RunStoredRequest (VOID)
{
  REQUEST Request;
  REQUEST_STATUS Status = RequestLoad (&Request);

  if (Status == RequestAbsent) {
    return;
  }

  if (Status == RequestUnintelligible) {
    Announce (
      "a request",
      "was dropped: ",
      "it is damaged, or from another release. Update the initramfs, and run the command again.");
  } else {
    BOOLEAN Done;

    StateWrite (StateFlag, FLAG_NEEDED, "");
    Announce (JobName (Request.Kind), "was requested. If power fails, it goes on at the next boot.", "");

    // With a volume nothing is resumed in any case. Swap space on LVM can be seen only until that is stopped.
    Done = ((Request.Kind != JobEnable) || HibernationCheckNone ()) && CarryOutOnIdleDisks (&Request);
    Announce (JobName (Request.Kind), Done ? "is done." : "was not done. ", Done ? "" : RefusalText ());
  }

  if (!RequestRemove ()) {
    Announce ("the request", "is still stored. ", RefusalText ());
  }
}

VOID
ResumeRequest (VOID)
{
  PATH Folder = SystemPath (VARIABLES);
  glob_t Variables = SystemList (SystemPath (VARIABLES "/*"));
  BOOLEAN Mounted = FALSE;

  if ((Variables.gl_pathc == 0) && SystemHas (Folder)) {
    (VOID) SYSTEM_RUN ("modprobe", "efivarfs");
    Mounted = mount ("efivarfs", Folder.Text, "efivarfs", 0, NULL) == 0;
  }

  globfree (&Variables);
  RunStoredRequest ();
  if (Mounted) {
    umount (Folder.Text);
  }
}
