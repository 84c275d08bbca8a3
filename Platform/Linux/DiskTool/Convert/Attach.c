/** @file
  Plans a fresh cache for a volume that runs without one.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Attach.h"
#include "Common/Refusal.h"
#include "Convert/Members.h"
#include "Convert/Release.h"
#include "Convert/Tables.h"

/** An interrupted enable or disable leaves parts of the plain disk's table, which must go before a cache comes. **/
STATIC BOOLEAN
PlanRemovingTableRemains (IN OUT JOB *Job)
{
  UINT64 DataOffset = Job->BackingMember.DataOffset;
  UINT64 AfterBlock = BCACHE_SUPERBLOCK_OFFSET + Job->Backing->BlockSize;
  UINT64 End;
  UINT64 Before;
  UINT64 After;
  GPT_STATUS Backup;
  BOOLEAN WriteBackup;

  if (!Job->HasTable || (Job->BackingMember.BlockSize != Job->Backing->BlockSize)) {
    return TRUE;
  }

  End = GptPrimarySize (&Job->Table.Header, Job->Table.BlockSize);
  if (End > DataOffset) {
    return TRUE;
  }

  Backup = GptCheckBackup (&Job->Uncached.Device, &Job->Table);
  if (
    (Backup == GptUnreadable) || !DeviceFindData (Job->Backing, 0, BCACHE_SUPERBLOCK_OFFSET, &Before) ||
    !DeviceFindData (Job->Backing, AfterBlock, End, &After)) {
    return FALSE;
  }

  // On a drive that has grown, the table does not claim the last blocks, and they are left alone.
  WriteBackup = (Backup != GptOk) && (Job->Table.Header.AlternateLba == Job->Table.BlockCount - 1);
  if (WriteBackup || (Before != BCACHE_SUPERBLOCK_OFFSET) || (After != End)) {
    TablesPlanRemovingOuter (Job, &Job->Table, DataOffset, WriteBackup);
  }

  return TRUE;
}

/** A pair that Linux has not seen yet is complete too: it attaches by the set UUID. **/
STATIC BOOLEAN
IsComplete (IN CONST JOB *Job)
{
  return Job->IsCached || (JobIsPaired (Job) && (Job->BackingMember.State == BcacheStateNone) &&
                           (Job->CacheMember.Status == BcacheOk) && !Job->CacheMember.Initialised);
}

VOID
AttachNoteComplete (IN OUT JOB *Job)
{
  CONST BCACHE_MEMBER *Cache = &Job->CacheMember;
  UINT64 BucketSize = (UINT64)Cache->BucketSectors * BCACHE_SECTOR_SIZE;
  UINT64 Used = Cache->BucketCount * BucketSize;

  PlanNote (&Job->Plan, "%s is already cached by %s.", Job->Backing->Name, Job->Cache->Name);
  if ((Cache->Status == BcacheOk) && (Job->Cache->Size - Used >= MAX (BucketSize, SIZE_1MB))) {
    PlanNote (
      &Job->Plan,
      "The cache uses %llu of the %llu MiB that %s has grown to. `tiercache attach --wipe-cache` formats all of it, "
      "and keeps your data.",
      Used / SIZE_1MB,
      Job->Cache->Size / SIZE_1MB,
      Job->Cache->Name);
  }
}

BOOLEAN
PlanAttach (IN OUT JOB *Job)
{
  BCACHE_DISK_SUPERBLOCK Superblock;
  CACHE_USE Use;
  BOOLEAN Renew;

  if (!JobHasVolume (Job)) {
    return REFUSE (
      "%s is not a volume. `tiercache enable` converts a plain disk and gives it a cache.", Job->Backing->Name);
  }

  Renew = (Job->Kind == JobAttach) && ((Job->Flags & JOB_WIPE_CACHE) != 0);
  if (!JobOpenVolume (Job) || (Renew && !ReleaseCheckHistory (Job)) || (JobReadInnerTable (Job) == GptUnreadable)) {
    return FALSE;
  }

  if (!Renew && IsComplete (Job)) {
    AttachNoteComplete (Job);
    return TRUE;
  }

  if (
    !MembersCheckNewCache (Job, Job->BackingMember.BlockSize, &Use) ||
    !ReadOrRefuse (Job->Backing, BCACHE_SUPERBLOCK_OFFSET, sizeof (Superblock), &Superblock)) {
    return FALSE;
  }

  // Not by IsCached, which changes when Linux stops a running volume. The plan must stay the same.
  if (Renew && JobIsPaired (Job)) {
    ReleasePlan (Job);
  }

  MembersPlanErase (Job, Use);
  if (!PlanRemovingTableRemains (Job)) {
    return FALSE;
  }

  PlanStep (&Job->Plan, "Give %s new UUIDs, so that no earlier cache is ever used for it again.", Job->Backing->Name);
  MembersPlanBacking (Job, &Superblock);
  SparePlanWrite (&Job->Plan, Job->Backing, &Superblock);
  MembersPlanFormat (Job, &Superblock);
  return TRUE;
}
