/** @file
  A disk's two partition tables: the outer one of the plain disk, and the inner one of the volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Tables.h"
#include "Common/Contents.h"
#include "Common/Refusal.h"
#include "Common/Signature.h"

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
    (Status == GptOk) &&
    (((Job->Flags & JOB_FORGET_VOLUME) != 0) ||
     (CompareMem (Header.DiskGuid, Job->Table.Header.DiskGuid, GUID_SIZE) == 0)) &&
    (*End + GptPrimarySize (&Header, Job->Backing->BlockSize) <= GptDataStart (&Job->Table))) {
    *End += (Header.ArrayLba == 2) ? GptPrimarySize (&Header, Job->Backing->BlockSize) : 2ULL * Job->Backing->BlockSize;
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

BOOLEAN
TablesCheckNotBare (IN CONST JOB *Job, IN GPT_STATUS Status)
{
  SIGNATURE Found;
  BOOLEAN Blank;

  if ((Status != GptAbsent) && (Status != GptMbrOnly)) {
    return TRUE;
  }

  if (!ContentsAreBlank (Job->Backing, &Blank)) {
    return FALSE;
  }

  // The boot sector of NTFS or FAT can pass for an MBR. Converting that to a GPT would destroy the file system.
  Found = SignatureFind (Job->Backing, 0, Job->Backing->Size, NULL);
  if ((Status == GptMbrOnly) && ((Found.Type[0] == '\0') || (strcmp (Found.Type, "dos") == 0))) {
    return TRUE;
  }

  return Blank || REFUSE (
                    "%s holds data (%s) but has no GPT, so it has no room for a superblock and cannot be cached in "
                    "place. If it is a partition, name the whole disk. Otherwise copy the data to another disk, run "
                    "`tiercache create --wipe-backing`, and copy it back.",
                    Job->Backing->Name,
                    (Found.Type[0] != '\0') ? Found.Type : "of an unknown kind");
}
