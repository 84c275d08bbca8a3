/** @file
  What the jobs share: probing, and opening the volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Job.h"
#include "Common/Contents.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>

#define MIN_BACKING_SIZE (2 * SIZE_1MB)

STATIC
BOOLEAN (*CONST mPlanners[JobKindCount])
(JOB *Job) = {
  [JobCreate] = PlanCreate,
  [JobEnable] = PlanEnable,
  [JobDisable] = PlanDisable,
  [JobAttach] = PlanAttach,
};

STATIC BOOLEAN
Probe (IN BCACHE_DEVICE *Device, OUT BCACHE_MEMBER *Member)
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

  return ContentsCheckNotRst (Device);
}

/** Leaves out what changes when Linux stops the volume, such as its state. **/
STATIC VOID
BindPlan (IN OUT JOB *Job)
{
  UINT32 Command[] = { Job->Kind, Job->Flags };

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

  Job->CacheMember.Status = BcacheNotBcache;
  if (!Probe (Job->Backing, Backing) || ((Job->Cache != NULL) && !Probe (Job->Cache, &Job->CacheMember))) {
    return FALSE;
  }

  if ((Backing->Status != BcacheNotBcache) && (Backing->Role == BcacheRoleCache)) {
    return REFUSE (
      "%s is a cache, but was given as the backing. Check that --cache and --backing are not swapped.",
      Job->Backing->Name);
  }

  if ((Job->Kind != JobCreate) && (Backing->Status != BcacheOk) && (Backing->Status != BcacheNotBcache)) {
    return REFUSE (
      "%s %s. Examine it with `tiercache inspect`.", Job->Backing->Name, BcacheStatusText (Backing->Status));
  }

  if (!ContentsCheckNoDriver (Job->Backing) || !mPlanners[Job->Kind](Job)) {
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

BOOLEAN
JobHasVolume (IN CONST JOB *Job)
{
  return (Job->BackingMember.Status == BcacheOk) && (Job->BackingMember.Role == BcacheRoleBacking);
}

BOOLEAN
JobIsPaired (IN CONST JOB *Job)
{
  CONST BCACHE_MEMBER *Cache = &Job->CacheMember;

  return JobHasVolume (Job) && (Cache->Status != BcacheNotBcache) && (Cache->Role == BcacheRoleCache) &&
         (CompareMem (Cache->SetUuid, Job->BackingMember.SetUuid, BCACHE_UUID_SIZE) == 0);
}

BOOLEAN
JobOpenVolume (IN OUT JOB *Job)
{
  BCACHE_MEMBER *Backing = &Job->BackingMember;
  BCACHE_MEMBER *Members[] = { Backing, &Job->CacheMember };
  BOOLEAN Attached = (Backing->State == BcacheStateClean) || (Backing->State == BcacheStateDirty);
  CHAR8 Cause[VOLUME_MESSAGE_SIZE];

  WindowOpen (&Job->Uncached, Job->Backing, Backing->DataOffset, Backing->VolumeSize);
  Job->Uncached.Device.BlockSize = Backing->BlockSize;

  // A cache that Linux is writing cannot be verified. The plan that runs is made after Linux has let go.
  if ((Job->LiveVolume != NULL) && JobIsPaired (Job)) {
    Job->CacheCounts = Attached;
    return TRUE;
  }

  VolumeOpen (&Job->Volume, Job->Host, Backing, Members, JobIsPaired (Job) ? 2 : 1, VolumeChoiceNone);
  Job->VolumeIsOpen = TRUE;
  Job->CacheCounts = Job->Volume.Verdict == VerdictCached;
  if (Job->CacheCounts || !Attached || (Job->Volume.Verdict == VerdictDegraded)) {
    return TRUE;
  }

  if ((Job->Flags & JOB_DISCARD_DIRTY) != 0) {
    PlanNote (
      &Job->Plan,
      "Whatever only the cache of %s holds is lost. Check every file system afterwards.",
      Job->Backing->Name);
    return TRUE;
  }

  if (JobIsPaired (Job)) {
    VolumeDescribe (&Job->Volume, Cause, sizeof (Cause));
    return REFUSE (
      "The cache of %s cannot be written back (%s). Save what you can with `tiercache export`; "
      "--discard-dirty then gives up what only the cache holds.",
      Job->Backing->Name,
      Cause);
  }

  return REFUSE (
    "%s %s, and its cache was not given, so some of its data %s missing. Name that cache with --cache. If it is gone "
    "for good, --discard-dirty goes on without it, and file systems may be damaged.",
    Job->Backing->Name,
    (Backing->State == BcacheStateDirty) ? "is dirty" : "was in writeback mode",
    (Backing->State == BcacheStateDirty) ? "is" : "may be");
}

STATIC BOOLEAN
ReadThroughCache (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  return VolumeRead (&BASE_CR (This, JOB, Cached)->Volume, Offset, Length, Buffer) == BcacheOk;
}

GPT_STATUS
JobReadInnerTable (IN OUT JOB *Job)
{
  GPT_STATUS Status;

  Job->Cached = Job->Uncached.Device;
  Job->Cached.Read = ReadThroughCache;
  Job->Inner = !Job->CacheCounts ? &Job->Uncached.Device : (Job->LiveVolume != NULL) ? Job->LiveVolume : &Job->Cached;
  Status = GptRead (Job->Inner, &Job->Table);
  Job->HasTable = Status == GptOk;
  return Status;
}

BOOLEAN
JobFindLeftover (IN OUT JOB *Job, OUT UINT64 *End)
{
  WINDOW Inner;
  GPT_HEADER Header;
  GPT_STATUS Status;

  *End = JOB_DATA_OFFSET;
  Status = GptReadHeader (WindowOpen (&Inner, Job->Backing, *End, Job->Backing->Size - *End), 1, &Header);
  if (
    (Status == GptOk) && (CompareMem (Header.DiskGuid, Job->Table.Header.DiskGuid, GUID_SIZE) == 0) &&
    (*End + GptPrimarySize (&Header, Job->Backing->BlockSize) <= GptDataStart (&Job->Table))) {
    *End += GptPrimarySize (&Header, Job->Backing->BlockSize);
  }

  return Status != GptUnreadable;
}

BOOLEAN
JobCheckTableSize (IN CONST JOB *Job)
{
  CONST GPT_HEADER *Header = &Job->Table.Header;

  if ((UINT64)Header->EntryCount * Header->EntrySize < GPT_USUAL_ARRAY_SIZE) {
    return REFUSE (
      "The GPT on %s has only %u entries, fewer than UEFI requires. Enlarge it with `sgdisk --resize-table=128`.",
      Job->Backing->Name,
      Header->EntryCount);
  }

  return TRUE;
}
