/** @file
  Recognises and mends a volume whose slow drive was given a partition table of its own.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Mend.h"
#include "Common/Overwritten.h"
#include "Common/Refusal.h"
#include "Convert/Members.h"
#include "Convert/Release.h"

#include <Library/BaseMemoryLib.h>

/** An MBR leaves the superblock whole. No job leaves a table that Linux would use beside one. **/
STATIC BOOLEAN
HasTableBesideSuperblock (IN JOB *Job)
{
  return JobHasVolume (Job) && GptHasAnyTable (Job->Backing);
}

BOOLEAN
MendCheckNotNeeded (IN JOB *Job)
{
  BCACHE_MEMBER Lost;

  if ((Job->Kind == JobMend) || ((Job->Flags & JOB_WIPE_BACKING) != 0)) {
    return TRUE;
  }

  if (HasTableBesideSuperblock (Job)) {
    return REFUSE (
      "%s has a partition table of its own, and also the superblock of a volume. If you want the volume, `tiercache "
      "mend` removes that table. If you want the table's partitions, erase only the superblock, with `wipefs --all "
      "--types bcache`.",
      Job->Backing->Name);
  }

  if (
    (Job->BackingMember.Status == BcacheNotBcache) && ((Job->Flags & JOB_FORGET_VOLUME) == 0) &&
    OverwrittenFind (Job->Backing, &Lost)) {
    return REFUSE (
      "%s " OVERWRITTEN_TEXT ". " OVERWRITTEN_ADVICE " If the drive has been put to new use since, and the volume is "
      "not needed, %s.",
      Job->Backing->Name,
      (Job->Kind == JobCreate) ? "--wipe-backing erases everything on it"
                               : "`tiercache enable --forget-volume` caches the drive as it is now");
  }

  return TRUE;
}

/** Leaves the member dirty only if the cache's data is to be written back. **/
STATIC BOOLEAN
AskCache (IN OUT JOB *Job)
{
  BCACHE_MEMBER *Backing = &Job->BackingMember;
  BOOLEAN HasSpare = !IsZeroBuffer (Backing->DeviceUuid, BCACHE_UUID_SIZE);
  OVERWRITTEN_CACHE Answer = OverwrittenAskCache (Job->Host, &Job->CacheMember, Backing);

  if (!HasSpare && (Answer != OverwrittenOtherCache)) {
    PlanNote (
      &Job->Plan,
      "%s has no spare superblock, so nothing proves that %s was its cache. Make sure that it was.",
      Job->Backing->Name,
      Job->Cache->Name);
  }

  if ((Answer == OverwrittenComplete) || ((Answer == OverwrittenDiffers) && ((Job->Flags & JOB_TRUST_CACHE) != 0))) {
    return TRUE;
  }

  if ((Job->Flags & JOB_DISCARD_DIRTY) != 0) {
    Backing->State = BcacheStateNone;
    PlanNote (&Job->Plan, "Whatever only the cache of %s holds is lost.", Job->Backing->Name);
    return TRUE;
  }

  if (Answer == OverwrittenDiffers) {
    return REFUSE (
      "%s holds unwritten data that %s lacks. If the volume used this cache until its superblock was overwritten, "
      "--trust-cache writes that data back. If it has run without the cache since, the data is old, and "
      "--discard-dirty gives it up.",
      Job->Cache->Name,
      Job->Backing->Name);
  }

  return REFUSE (
    "The cache of %s %s, so it is not known whether it holds unwritten data. Only writeback mode leaves any. Name the "
    "cache with --cache, or go on without it with --discard-dirty.",
    Job->Backing->Name,
    (Answer == OverwrittenUnsure) ? "cannot be read"
    : (Job->Cache == NULL)        ? "was not given"
                                  : "is not the drive that was given");
}

/** The MBR goes first: while it is there, firmware "repairs" the table that it belongs to. **/
STATIC VOID
PlanRemovingTable (IN OUT JOB *Job, IN BOOLEAN KeepSuperblock)
{
  PLAN *Plan = &Job->Plan;
  BCACHE_DEVICE *Disk = Job->Backing;
  UINT64 End = 2ULL * Disk->BlockSize + GPT_USUAL_ARRAY_SIZE;

  PlanStep (Plan, "Remove the partition table that was written on %s itself. Its partitions are lost.", Disk->Name);
  PlanZero (Plan, Disk, 0, Disk->BlockSize);
  PlanBarrier (Plan);
  PlanZero (Plan, Disk, Disk->BlockSize, BCACHE_SUPERBLOCK_OFFSET);
  PlanZero (
    Plan,
    Disk,
    BCACHE_SUPERBLOCK_OFFSET + (KeepSuperblock ? Disk->BlockSize : 0),
    MIN (End, Job->BackingMember.DataOffset));
  if (Job->HasTable && (Job->Table.Header.AlternateLba == Job->Table.BlockCount - 1)) {
    PlanStep (Plan, "Rewrite the backup partition table for the volume.");
    GptPlanBackup (Plan, &Job->Uncached.Device, &Job->Table);
  }
}

/** The volume comes back as after a detach, under a UUID that no cache lists. **/
STATIC VOID
PlanSuperblock (IN OUT JOB *Job)
{
  CONST BCACHE_MEMBER *Lost = &Job->BackingMember;
  BCACHE_DISK_SUPERBLOCK Superblock;

  MembersNewBacking (Job, Lost->BlockSize, &Superblock);
  Job->Host->Random (Job->Host, Superblock.DeviceUuid);
  if (!IsZeroBuffer (Lost->Label, BCACHE_LABEL_SIZE)) {
    CopyMem (Superblock.Label, Lost->Label, BCACHE_LABEL_SIZE);
  }

  BcacheSealSuperblock (&Superblock);
  PlanStep (&Job->Plan, "Write the superblock. From here on %s is a volume again.", Job->Backing->Name);
  PlanWrite (&Job->Plan, Job->Backing, BCACHE_SUPERBLOCK_OFFSET, Job->Backing->BlockSize, &Superblock);
  SparePlanWrite (&Job->Plan, Job->Backing, &Superblock);
}

/** A mend that was cut off before its last write leaves a spare that still names the old cache. **/
STATIC BOOLEAN
PlanRemainder (IN OUT JOB *Job)
{
  BCACHE_DISK_SUPERBLOCK Superblock;
  SPARE Spare;

  if (!ReadOrRefuse (Job->Backing, BCACHE_SUPERBLOCK_OFFSET, sizeof (Superblock), &Superblock)) {
    return FALSE;
  }

  if (
    IsZeroBuffer (Superblock.SetUuid, BCACHE_UUID_SIZE) &&
    (!SpareRead (Job->Backing, &Spare) || !IsZeroBuffer (Spare.SetUuid, BCACHE_UUID_SIZE))) {
    SparePlanWrite (&Job->Plan, Job->Backing, &Superblock);
  }

  PlanNote (&Job->Plan, "The volume on %s needs no mending.", Job->Backing->Name);
  return TRUE;
}

BOOLEAN
PlanMend (IN OUT JOB *Job)
{
  BOOLEAN HasSuperblock = JobHasVolume (Job);

  if (HasSuperblock && !HasTableBesideSuperblock (Job)) {
    return PlanRemainder (Job);
  }

  if (!HasSuperblock && !OverwrittenFind (Job->Backing, &Job->BackingMember)) {
    return REFUSE (
      "%s has no spare superblock, and no partition table of a volume, so there is nothing to mend. Check that it is "
      "the drive you meant.",
      Job->Backing->Name);
  }

  if (
    (!HasSuperblock && !AskCache (Job)) || !JobOpenVolume (Job) || !ReleaseCheckHistory (Job) ||
    (JobReadInnerTable (Job) == GptUnreadable)) {
    return FALSE;
  }

  if (HasSuperblock) {
    ReleasePlan (Job);
    PlanRemovingTable (Job, TRUE);
  } else {
    ReleasePlanWriteBack (Job);
    PlanRemovingTable (Job, FALSE);
    PlanSuperblock (Job);
  }

  PlanNote (
    &Job->Plan,
    "What was written to the drive itself is not undone, so check every file system afterwards. `tiercache attach` "
    "then gives the volume a fresh cache.");
  return TRUE;
}
