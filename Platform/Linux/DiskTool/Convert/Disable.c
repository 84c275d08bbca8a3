/** @file
  Plans the conversion of a volume back into a plain GPT disk. No partition moves.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Contents.h"
#include "Convert/Members.h"
#include "Common/Refusal.h"

#include <stdlib.h>

STATIC BOOLEAN
WriteBack (IN VOID *Context)
{
  JOB *Job = Context;
  BCACHE_STATUS Status = BcacheWriteBack (Job->Volume.Map);

  return (Status == BcacheOk) ||
         REFUSE ("The write-back to %s failed (%s).", Job->Backing->Name, BcacheStatusName (Status));
}

/** Stale, unlike none, keeps the set UUID, by which a repeated job knows the cache that it may erase. **/
STATIC BOOLEAN
MarkStale (IN VOID *Context)
{
  JOB *Job = Context;

  return (BcacheReleaseBacking (Job->Host, &Job->BackingMember, BcacheStateStale) == BcacheOk) ||
         REFUSE ("The superblock of %s cannot be written.", Job->Backing->Name);
}

/** The header goes last: it marks the blocks around it as ours, should the job be cut off. **/
STATIC VOID
PlanZeroInnerTable (IN OUT JOB *Job, IN UINT64 Start, IN UINT64 End)
{
  UINT64 Header = Start + Job->Backing->BlockSize;

  PlanStep (&Job->Plan, "Zero the volume's copy of the partition table.");
  PlanZero (&Job->Plan, Job->Backing, Start, Header);
  PlanZero (&Job->Plan, Job->Backing, Header + Job->Backing->BlockSize, End);
  PlanBarrier (&Job->Plan);
  PlanZero (&Job->Plan, Job->Backing, Header, Header + Job->Backing->BlockSize);
}

STATIC BOOLEAN
PlanRemainder (IN OUT JOB *Job)
{
  UINT64 End;

  if (!GptRequire (GptRead (Job->Backing, &Job->Table), Job->Backing->Name) || !JobFindLeftover (Job, &End)) {
    return REFUSE (
      "%s is not a volume, so there is nothing to disable. Check that it is the drive you meant.", Job->Backing->Name);
  }

  Job->HasTable = TRUE;
  PlanNote (&Job->Plan, "%s is already a plain disk.", Job->Backing->Name);
  if (End != JOB_DATA_OFFSET) {
    PlanZeroInnerTable (Job, JOB_DATA_OFFSET, End);
  }

  return TRUE;
}

STATIC BOOLEAN
CheckInnerTable (IN OUT JOB *Job)
{
  CONST BCACHE_MEMBER *Backing = &Job->BackingMember;
  GPT_STATUS Status = JobReadInnerTable (Job);
  CHAR8 Subject[512];

  snprintf (
    Subject,
    sizeof (Subject),
    "The volume on %s (open it as /dev/bcacheN, never the drive itself)",
    Job->Backing->Name);
  if (Status == GptAbsent) {
    return REFUSE (
      "The volume on %s holds no GPT, so it cannot become a plain disk in place. Copy it to another disk with "
      "`tiercache export`.",
      Job->Backing->Name);
  }

  if (
    !GptRequire (Status, Subject) || !JobCheckTableSize (Job) ||
    !ContentsCheckNotHibernated (Job->Inner, &Job->Table)) {
    return FALSE;
  }

  if ((Backing->BlockSize != Job->Backing->BlockSize) || (Backing->DataOffset % Backing->BlockSize != 0)) {
    return REFUSE (
      "The volume's %u-byte blocks are not the sectors of %s, so its partitions would not work on the plain disk. "
      "Copy the files to another disk instead.",
      Backing->BlockSize,
      Job->Backing->Name);
  }

  if (Backing->DataOffset < GptPrimarySize (&Job->Table.Header, Backing->BlockSize)) {
    return REFUSE (
      "The volume on %s starts at %llu KiB, which leaves no room for a plain disk's partition table. Copy it to "
      "another "
      "disk with `tiercache export`.",
      Job->Backing->Name,
      Backing->DataOffset / SIZE_1KB);
  }

  return TRUE;
}

STATIC VOID
PlanRelease (IN OUT JOB *Job, IN CACHE_USE Use)
{
  BCACHE_STATE State = Job->BackingMember.State;

  if (Job->CacheCounts) {
    PlanStep (&Job->Plan, "Write everything that only %s holds back to %s.", Job->Cache->Name, Job->Backing->Name);
    PlanCall (&Job->Plan, WriteBack, Job);
  }

  if ((State == BcacheStateClean) || (State == BcacheStateDirty)) {
    PlanStep (&Job->Plan, "Mark %s as running without a cache.", Job->Backing->Name);
    PlanCall (&Job->Plan, MarkStale, Job);
  }

  if ((Use == CacheOurs) || (Use == CacheHalfErased)) {
    MembersPlanErase (Job, Use);
    MembersPlanUnmark (Job);
  } else if (Use == CacheShared) {
    PlanNote (&Job->Plan, "%s serves other volumes too, and is left as it is.", Job->Cache->Name);
  } else if (Use == CacheUnsure) {
    PlanNote (&Job->Plan, "%s may serve other volumes too, so it is left as it is.", Job->Cache->Name);
  }
}

STATIC VOID
PlanOuterTable (IN OUT JOB *Job)
{
  PLAN *Plan = &Job->Plan;
  BCACHE_DEVICE *Disk = Job->Backing;
  UINT64 DataOffset = Job->BackingMember.DataOffset;
  UINTN Block = Disk->BlockSize;
  UINTN Commit = BCACHE_SUPERBLOCK_OFFSET;
  UINTN Size = GptPrimarySize (&Job->Table.Header, Disk->BlockSize);
  GPT *Outer = AllocateOrExit (sizeof (*Outer));
  UINT8 *Bytes;

  *Outer = Job->Table;
  GptMove (Outer, (INT64)DataOffset);
  Bytes = GptLayOutPrimary (Outer);

  PlanStep (Plan, "Write the plain disk's partition table around the superblock, and its backup.");
  if (Block < Commit) {
    PlanWrite (Plan, Disk, Block, Commit - Block, Bytes + Block);
  }

  PlanWrite (Plan, Disk, Commit + Block, Size - Commit - Block, Bytes + Commit + Block);
  GptPlanBackup (Plan, Disk, Outer);
  PlanStep (Plan, "Write the plain disk's MBR.");
  PlanWrite (Plan, Disk, 0, Block, Bytes);
  PlanStep (Plan, "Overwrite the superblock. From here on %s is a plain disk.", Disk->Name);
  PlanWrite (Plan, Disk, Commit, Block, Bytes + Commit);
  PlanZeroInnerTable (Job, DataOffset, DataOffset + Size);
  free (Bytes);
  free (Outer);
}

BOOLEAN
PlanDisable (IN OUT JOB *Job)
{
  BCACHE_STATE State = Job->BackingMember.State;
  CACHE_USE Use = CacheBlank;

  if (JobHasVolume (Job) && !JobOpenVolume (Job)) {
    return FALSE;
  }

  if ((Job->Cache != NULL) && (!MembersJudgeCache (Job, &Use) || !MembersCheckNotForeign (Job, Use))) {
    return FALSE;
  }

  if (!JobHasVolume (Job)) {
    return PlanRemainder (Job);
  }

  if ((Job->Cache != NULL) && !JobIsPaired (Job) && ((State == BcacheStateClean) || (State == BcacheStateDirty))) {
    return REFUSE (
      "%s is not the cache of %s. `tiercache scan` shows which drive is; leave out --cache if it is gone.",
      Job->Cache->Name,
      Job->Backing->Name);
  }

  if (!CheckInnerTable (Job)) {
    return FALSE;
  }

  PlanRelease (Job, Use);
  PlanOuterTable (Job);
  return TRUE;
}
