/** @file
  Plans the conversion of a volume back into a plain GPT disk. No partition moves.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Disable.h"
#include "Common/Contents.h"
#include "Common/Refusal.h"
#include "Convert/Members.h"
#include "Convert/Release.h"
#include "Convert/Tables.h"

#include <stdlib.h>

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

  if (!GptRequire (GptRead (Job->Backing, &Job->Table), Job->Backing->Name) || !TablesFindLeftover (Job, &End)) {
    return REFUSE (
      "%s is not a volume, so there is nothing to disable. Check that it is the drive you meant.", Job->Backing->Name);
  }

  Job->HasTable = TRUE;
  PlanNote (&Job->Plan, "%s is already a plain disk.", Job->Backing->Name);
  SparePlanRemove (&Job->Plan, Job->Backing);
  if (End != USUAL_DATA_OFFSET) {
    PlanZeroInnerTable (Job, USUAL_DATA_OFFSET, End);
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
    !GptRequire (Status, Subject) || !TablesCheckSize (Job) || !ContentsCheckNotHibernated (Job->Inner, &Job->Table)) {
    return FALSE;
  }

  if ((Backing->BlockSize != Job->Backing->BlockSize) || (Backing->DataOffset % Backing->BlockSize != 0)) {
    return REFUSE (
      "The volume's %u-byte blocks are not the sectors of %s, so its partitions would not work on the plain disk. "
      "If the drive is in a USB enclosure, connect it as it was before. Otherwise copy the files to another disk.",
      Backing->BlockSize,
      Job->Backing->Name);
  }

  if (Backing->DataOffset < GptPrimarySize (&Job->Table.Header, Backing->BlockSize)) {
    return REFUSE (
      "The volume on %s starts at %llu KiB, which leaves no room for a plain disk's partition table. Copy it to "
      "another disk with `tiercache export`.",
      Job->Backing->Name,
      Backing->DataOffset / SIZE_1KB);
  }

  return TRUE;
}

STATIC VOID
PlanErasingCache (IN OUT JOB *Job, IN CACHE_USE Use)
{
  if (Job->Cache == NULL) {
    PlanNote (&Job->Plan, "No fast drive was named, so none is erased. It may still hold copies of your data.");
    return;
  }

  // A cache that Linux keeps writing can look damaged.
  if (Job->AtNextBoot && Job->LiveWithCache && ((Use == CacheOurs) || (Use == CacheUnsure))) {
    PlanNote (
      &Job->Plan, "If the next boot finds that %s may serve another volume, it is not erased.", Job->Cache->Name);
    Use = CacheOurs;
  }

  if ((Use == CacheOurs) || (Use == CacheHalfErased) || (Use == CacheBlank)) {
    MembersPlanErase (Job, Use);
    MembersPlanUnmark (Job);
  } else {
    PlanNote (
      &Job->Plan,
      "%s %s, so it is not erased. It may still hold copies of your data.",
      Job->Cache->Name,
      (Use == CacheShared)   ? "serves other volumes too"
      : (Use == CacheUnsure) ? "may serve other volumes too"
      : (Use == CacheUnused) ? "is not this volume's cache"
                             : "holds something other than a cache");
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
  CACHE_USE Use = CacheBlank;

  if (JobHasVolume (Job) && !JobOpenVolume (Job)) {
    return FALSE;
  }

  if ((Job->Cache != NULL) && !CacheUseFind (Job, &Use)) {
    return FALSE;
  }

  if (!JobHasVolume (Job)) {
    return PlanRemainder (Job);
  }

  if ((Job->Cache != NULL) && !JobIsPaired (Job) && JobIsAttached (Job)) {
    return REFUSE (
      "%s is not the cache of %s. `tiercache scan` shows which drive is; leave out --cache if it is gone.",
      Job->Cache->Name,
      Job->Backing->Name);
  }

  if (!ReleaseCheckHistory (Job) || !CheckInnerTable (Job)) {
    return FALSE;
  }

  ReleasePlan (Job);
  PlanErasingCache (Job, Use);
  SparePlanRemove (&Job->Plan, Job->Backing);
  PlanOuterTable (Job);
  return TRUE;
}
