/** @file
  Makes the checks that every job needs, and calls its planner.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Planner.h"
#include "Common/Contents.h"
#include "Common/Refusal.h"
#include "Convert/Attach.h"
#include "Convert/Claims.h"
#include "Convert/Create.h"
#include "Convert/Disable.h"
#include "Convert/Enable.h"
#include "Convert/Findable.h"
#include "Convert/Mend.h"

#define MIN_BACKING_SIZE (2 * SIZE_1MB)

STATIC
BOOLEAN (*CONST mPlanners[JobKindCount])
(JOB *Job) = {
  [JobCreate] = PlanCreate, [JobEnable] = PlanEnable, [JobDisable] = PlanDisable,
  [JobAttach] = PlanAttach, [JobMend] = PlanMend,
};

BOOLEAN
JobProbe (IN BCACHE_DEVICE *Device, OUT BCACHE_MEMBER *Member)
{
  if (Device->BlockSize > MAX_BLOCK_SIZE) {
    return REFUSE (
      "%s has %u-byte sectors; bcache takes at most 4096. Use another drive.", Device->Name, Device->BlockSize);
  }

  if (Device->Size < MIN_BACKING_SIZE) {
    return REFUSE (
      "%s is too small: it has only %llu bytes. Check that it is the drive you meant.", Device->Name, Device->Size);
  }

  if (BcacheProbe (Device, Member) == BcacheReadFailed) {
    return REFUSE ("%s cannot be read. Check the drive's health and its connection.", Device->Name);
  }

  if (BcacheIsMirrorLeg (Member)) {
    return REFUSE ("%s is one drive of an md array. Name the array, such as /dev/md0.", Device->Name);
  }

  return ContentsCheckNotRst (Device);
}

/** Leaves out what changes when Linux stops the volume, such as its state. **/
STATIC VOID
BindPlan (IN OUT JOB *Job)
{
  UINT32 Command[] = { Job->Kind, Job->Flags, Job->AtNextBoot };

  PlanBind (&Job->Plan, Command, sizeof (Command));
  PlanBind (&Job->Plan, Job->BackingMember.DeviceUuid, BCACHE_UUID_SIZE);
  PlanBind (&Job->Plan, Job->CacheMember.DeviceUuid, BCACHE_UUID_SIZE);
  if (Job->HasTable) {
    PlanBind (&Job->Plan, Job->Table.Header.DiskGuid, GUID_SIZE);
    PlanBind (&Job->Plan, &Job->Table.Header.ArrayCrc, sizeof (Job->Table.Header.ArrayCrc));
  }
}

BOOLEAN
JobPlan (IN OUT JOB *Job)
{
  BCACHE_MEMBER *Backing = &Job->BackingMember;

  if (((Job->Flags & JOB_TRUST_CACHE) != 0) && ((Job->Flags & JOB_DISCARD_DIRTY) != 0)) {
    return REFUSE ("--trust-cache keeps the cache's data, and --discard-dirty gives it up. Choose one.");
  }

  Job->Plan.Backing = Job->Backing;
  Job->CacheMember.Status = BcacheNotBcache;
  if (!JobProbe (Job->Backing, Backing) || ((Job->Cache != NULL) && !JobProbe (Job->Cache, &Job->CacheMember))) {
    return FALSE;
  }

  if ((Backing->Status != BcacheNotBcache) && (Backing->Role == BcacheRoleCache)) {
    return REFUSE (
      "%s holds a cache, but was given as the slow drive. Check that --cache and --backing are not swapped.",
      Job->Backing->Name);
  }

  if (
    (Job->Kind != JobCreate) && (Backing->Status == BcacheBadBlockSize) && (Backing->BlockSize >= BCACHE_SECTOR_SIZE) &&
    (Backing->BlockSize < Job->Backing->BlockSize)) {
    return GptRequire (GptOtherSectorSize, Job->Backing->Name);
  }

  if ((Job->Kind != JobCreate) && (Backing->Status != BcacheOk) && (Backing->Status != BcacheNotBcache)) {
    return REFUSE (
      "%s %s. Examine it with `tiercache inspect`.", Job->Backing->Name, BcacheStatusText (Backing->Status));
  }

  if (
    !ContentsCheckNoDriver (Job->Backing) || !MendCheckNotNeeded (Job) || !mPlanners[Job->Kind](Job) ||
    !ClaimsCheckPlan (Job)) {
    return FALSE;
  }

  if (((Job->Kind == JobCreate) || ((Job->Kind == JobEnable) && !JobHasVolume (Job))) && !FindableCheckPlan (Job)) {
    return FALSE;
  }

  BindPlan (Job);
  return TRUE;
}

VOID
JobFree (IN OUT JOB *Job)
{
  if (Job->VolumeIsOpen) {
    VolumeClose (&Job->Volume);
    Job->VolumeIsOpen = FALSE;
  }

  PlanFree (&Job->Plan);
}
