/** @file
  The drives of a job, and the volume on them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Job.h"
#include "Common/Refusal.h"

BOOLEAN
JobHasVolume (IN CONST JOB *Job)
{
  return (Job->BackingMember.Status == BcacheOk) && (Job->BackingMember.Role == BcacheRoleBacking);
}

BOOLEAN
JobIsPaired (IN CONST JOB *Job)
{
  return JobHasVolume (Job) && (Job->Cache != NULL) && VolumeIsCacheOf (&Job->CacheMember, &Job->BackingMember);
}

BOOLEAN
JobIsAttached (IN CONST JOB *Job)
{
  BCACHE_STATE State = Job->BackingMember.State;

  // Outside writeback mode, the superblock of a running volume says stale.
  return Job->LiveWithCache || (State == BcacheStateClean) || (State == BcacheStateDirty);
}

BOOLEAN
JobOpenVolume (IN OUT JOB *Job)
{
  BCACHE_MEMBER *Backing = &Job->BackingMember;
  BCACHE_MEMBER *Members[] = { Backing, &Job->CacheMember };
  CHAR8 Cause[VOLUME_MESSAGE_SIZE];

  WindowOpen (&Job->Uncached, Job->Backing, Backing->DataOffset, Backing->VolumeSize);
  Job->Uncached.Device.BlockSize = Backing->BlockSize;

  // A cache that Linux is writing cannot be verified. The plan that runs is made after Linux has let go.
  if ((Job->LiveVolume != NULL) && JobIsPaired (Job)) {
    Job->IsCached = JobIsAttached (Job);
    Job->NeedsWriteBack = BcacheNeedsCache (Backing);
    return TRUE;
  }

  VolumeOpen (&Job->Volume, Job->Host, Backing, Members, JobIsPaired (Job) ? 2 : 1, VolumeChoiceNone);
  Job->VolumeIsOpen = TRUE;
  Job->IsCached = Job->Volume.Verdict == VerdictCached;
  Job->NeedsWriteBack = Job->IsCached && BcacheNeedsCache (Backing);
  if (Job->IsCached || !BcacheNeedsCache (Backing)) {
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

  // A complete backing is believed before its cache, which a power cut may have left with wrong data.
  Job->Inner = !Job->NeedsWriteBack        ? &Job->Uncached.Device
               : (Job->LiveVolume != NULL) ? Job->LiveVolume
                                           : &Job->Cached;
  Status = GptRead (Job->Inner, &Job->Table);
  Job->HasTable = Status == GptOk;
  return Status;
}
