/** @file
  A disk's two partition tables: the outer one of the plain disk, and the inner one of the volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Tables.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>

BOOLEAN
TablesFindLeftover (IN OUT JOB *Job, OUT UINT64 *End)
{
  WINDOW Inner;
  GPT_HEADER Header;
  GPT_STATUS Status;

  *End = USUAL_DATA_OFFSET;
  Status = GptReadHeader (WindowOpen (&Inner, Job->Backing, *End, Job->Backing->Size - *End), 1, &Header);
  if (
    (Status == GptOk) && (CompareMem (Header.DiskGuid, Job->Table.Header.DiskGuid, GUID_SIZE) == 0) &&
    (*End + GptPrimarySize (&Header, Job->Backing->BlockSize) <= GptDataStart (&Job->Table))) {
    *End += GptPrimarySize (&Header, Job->Backing->BlockSize);
  }

  return Status != GptUnreadable;
}

BOOLEAN
TablesCheckSize (IN CONST JOB *Job)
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

VOID
TablesPlanRemovingOuter (IN OUT JOB *Job, IN CONST GPT *Inner, IN UINT64 DataOffset, IN BOOLEAN WriteBackup)
{
  PLAN *Plan = &Job->Plan;
  BCACHE_DEVICE *Disk = Job->Backing;

  PlanStep (Plan, "Remove the plain disk's MBR, so that no firmware \"repairs\" its table over the superblock.");
  PlanZero (Plan, Disk, 0, Disk->BlockSize);
  if (WriteBackup) {
    PlanStep (Plan, "Rewrite the backup partition table for the volume.");
    GptPlanBackup (Plan, WindowOpen (&Job->Uncached, Disk, DataOffset, Inner->BlockCount * Inner->BlockSize), Inner);
  }

  PlanStep (Plan, "Zero the rest of the plain disk's partition table.");
  PlanZero (Plan, Disk, Disk->BlockSize, BCACHE_SUPERBLOCK_OFFSET);
  PlanZero (Plan, Disk, BCACHE_SUPERBLOCK_OFFSET + Disk->BlockSize, GptPrimarySize (&Inner->Header, Inner->BlockSize));
}
