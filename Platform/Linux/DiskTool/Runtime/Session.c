/** @file
  Runs a job on real devices.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Session.h"
#include "Common/LibraryServices.h"
#include "Common/Progress.h"
#include "Common/Refusal.h"
#include "Convert/Planner.h"
#include "System/State.h"
#include "System/Users.h"

#include <Library/BaseMemoryLib.h>
#include <stdlib.h>

/** The partitions of a volume that became a slow drive would vanish. One that is already so can still be undone. **/
STATIC BOOLEAN
CheckNotNested (IN CONST SESSION *Session)
{
  BOOLEAN MakesVolume = (Session->Kind == JobCreate) || (Session->Kind == JobEnable);
  BCACHE_MEMBER Member;

  return (strncmp (Session->Backing.Drive.Text, "bcache", strlen ("bcache")) != 0) ||
         (!MakesVolume && (BcacheProbe (Session->Backing.Device, &Member) != BcacheNotBcache)) ||
         REFUSE (
           "%s is a cached volume, or part of one, and cannot be a slow drive. Name the drive under it; "
           "`tiercache status` shows which that is.",
           Session->Backing.Path);
}

BOOLEAN
SessionPrepare (IN OUT SESSION *Session)
{
  TARGET *Cache = Session->Cache;
  BOOLEAN VolumeExists = (Session->Kind != JobCreate) && (Session->Kind != JobEnable);

  if (Cache == NULL) {
    return TargetNarrowToMembers (NULL, &Session->Backing, VolumeExists) && TargetCheckSurroundings (&Session->Backing);
  }

  return TargetCheckApart (Cache, &Session->Backing) &&
         TargetNarrowToMembers (Cache, &Session->Backing, VolumeExists) &&
         TargetCheckApart (Cache, &Session->Backing) && TargetCheckSurroundings (&Session->Backing) &&
         TargetCheckSurroundings (Cache);
}

BOOLEAN
SessionCheckIdle (IN CONST SESSION *Session)
{
  return (Session->AtNextBoot || UsersCheckIdle (&Session->Backing)) && UsersCheckIdle (Session->Cache) &&
         UsersCheckCacheUnshared (Session->Cache, &Session->Backing) &&
         (((Session->Flags & JOB_DISCARD_DIRTY) == 0) || UsersCheckCacheNamed (Session->Cache, &Session->Backing));
}

STATIC BOOLEAN
OpenAndPlan (IN OUT SESSION *Session, IN TARGET_ACCESS Access, IN OUT JOB *Job)
{
  if (!TargetOpen (&Session->Backing, Access) || ((Session->Cache != NULL) && !TargetOpen (Session->Cache, Access))) {
    return FALSE;
  }

  Job->Kind = Session->Kind;
  Job->Flags = Session->Flags;
  Job->AtNextBoot = Session->AtNextBoot;
  Job->Host = &gLibraryServices;
  Job->Backing = Session->Backing.Device;
  Job->Cache = (Session->Cache != NULL) ? Session->Cache->Device : NULL;
  if (!CheckNotNested (Session) || !JobPlan (Job)) {
    return FALSE;
  }

  TargetBindPlan (&Session->Backing, &Job->Plan);
  if (Session->Cache != NULL) {
    TargetBindPlan (Session->Cache, &Job->Plan);
  }

  Session->Outline = Job->Plan.Outline;
  if (Job->HasTable) {
    CopyMem (Session->DiskGuid, Job->Table.Header.DiskGuid, GUID_SIZE);
  }

  if (
    (Session->ExpectedGuid != NULL) &&
    (!Job->HasTable || (CompareMem (Session->DiskGuid, Session->ExpectedGuid, GUID_SIZE) != 0))) {
    return REFUSE ("%s no longer has the partition table that it had when the request was made.", Job->Backing->Name);
  }

  return PlanCheckId (&Session->Outline, Session->ShownPlanId);
}

STATIC VOID
Close (IN OUT SESSION *Session, IN OUT TARGET *Target)
{
  CHAR8 Earlier[REFUSAL_SIZE];

  if (!Session->Wrote) {
    TargetClose (Target);
    return;
  }

  snprintf (Earlier, sizeof (Earlier), "%s", RefusalText ());
  if (!TargetCloseChanged (Target)) {
    snprintf (Session->Warning, sizeof (Session->Warning), "%s", RefusalText ());
    RefusalSet ("%s", Earlier);
  }
}

STATIC VOID
Finish (IN OUT SESSION *Session, IN JOB *Job)
{
  JobFree (Job);
  free (Job);
  Close (Session, &Session->CacheStorage);
  Close (Session, &Session->Backing);
}

BOOLEAN
SessionPreview (IN OUT SESSION *Session)
{
  JOB *Job = AllocateOrExit (sizeof (*Job));
  TARGET Volume = { .Device = NULL };
  PATH Node;
  BOOLEAN Ok;

  Ok = !UsersFindVolume (&Session->Backing, &Node) ||
       (TargetFind (&Volume, Node.Text) && TargetOpen (&Volume, TargetToLook));
  Job->LiveVolume = Volume.Device;
  Job->LiveWithCache = UsersFindCache (&Session->Backing).Text[0] != '\0';
  Ok = Ok && OpenAndPlan (Session, TargetToRehearse, Job);
  Finish (Session, Job);
  TargetClose (&Volume);
  return Ok;
}

BOOLEAN
SessionRun (IN OUT SESSION *Session)
{
  BOOLEAN Running = UsersIncludeBcache (&Session->Backing) || UsersIncludeBcache (Session->Cache);
  FILE *Log = (Session->Log != NULL) ? Session->Log : stdout;
  JOB *Job;
  BOOLEAN Ok;

  // A volume is not stopped for a job that would be refused, or has nothing to do.
  if (!SessionCheckIdle (Session) || (Running && !SessionPreview (Session))) {
    return FALSE;
  }

  if (Running && (Session->Outline.StepCount == 0)) {
    PlanPrint (&Session->Outline, Log);
    return TRUE;
  }

  if (!UsersStop (Session->Cache, &Session->Backing)) {
    return FALSE;
  }

  // Waits for any process that saw the volume running, and may still write its superblock. The lock is not kept,
  // because udev holds a drive while its helpers wait for this lock.
  if (Running) {
    StateUnlock (StateLock ());
  }

  // Only the plan that is made once Linux has let go can be trusted. It too must be the one that was shown.
  Job = AllocateOrExit (sizeof (*Job));
  Ok = OpenAndPlan (Session, TargetToWrite, Job);
  if (Ok) {
    Session->Wrote = Session->Outline.StepCount != 0;
    Ok = PlanRun (&Job->Plan, Log);
    BreakProgress ();
  }

  Finish (Session, Job);
  return Ok;
}
