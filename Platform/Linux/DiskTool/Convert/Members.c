/** @file
  Plans the superblocks of a new pair, and the erasing of a cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Members.h"
#include "Common/Contents.h"
#include "Common/Overwritten.h"
#include "Common/Owners.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>

#define MIN_BUCKET_SIZE   SIZE_32KB
#define USUAL_BUCKET_SIZE (512ULL * SIZE_1KB)
#define AMPLE_BUCKETS     2048

STATIC CONST UINT8 mMagic[] = BCACHE_MAGIC;

BOOLEAN
MembersRefuseData (IN BCACHE_DEVICE *Fast)
{
  BCACHE_MEMBER Lost;

  if ((BcacheProbe (Fast, &Lost) == BcacheNotBcache) && OverwrittenFind (Fast, &Lost)) {
    return REFUSE (
      "%s " OVERWRITTEN_TEXT ", but was given as the fast drive. " OVERWRITTEN_ADVICE " --wipe-cache erases it.",
      Fast->Name);
  }

  return REFUSE ("%s holds data. Check that it is the drive you meant; --wipe-cache erases it.", Fast->Name);
}

BOOLEAN
MembersCheckNewCache (IN OUT JOB *Job, IN UINT32 BlockSize, OUT CACHE_USE *Use)
{
  BCACHE_DEVICE *Cache = Job->Cache;

  if (Cache->Size < MIN_CACHE_SIZE) {
    return REFUSE (
      "%s is too small for a cache: it has %llu MiB. Use a drive of at least %llu MiB.",
      Cache->Name,
      Cache->Size / SIZE_1MB,
      MIN_CACHE_SIZE / SIZE_1MB);
  }

  if (Cache->BlockSize > BlockSize) {
    return REFUSE (
      "%s has %u-byte sectors, and cannot cache a disk with %u-byte ones. Reformat it with `nvme format`, or use "
      "another.",
      Cache->Name,
      Cache->BlockSize,
      BlockSize);
  }

  if (!ContentsCheckNoDriver (Cache) || !CacheUseFind (Job, Use)) {
    return FALSE;
  }

  if (*Use == CacheShared) {
    return REFUSE (
      "%s also serves another volume. Run `tiercache disable` on that one first, or use another cache. If no other "
      "volume needs it, "
      "erase its signature with `wipefs --all`.",
      Cache->Name);
  }

  if ((*Use == CacheUnsure) && ((Job->Flags & JOB_WIPE_CACHE) == 0)) {
    return REFUSE (
      "%s may serve other volumes too. It is damaged, or it holds unwritten data that may be left over from this "
      "volume or may belong to a clone that is still in use. If no other volume needs it, add --wipe-cache.",
      Cache->Name);
  }

  if ((*Use == CacheUnused) && ((Job->Flags & JOB_WIPE_CACHE) == 0)) {
    return REFUSE ("%s is an unused cache: it serves no volume. --wipe-cache formats it for this one.", Cache->Name);
  }

  return (*Use != CacheHoldsData) || ((Job->Flags & JOB_WIPE_CACHE) != 0) || MembersRefuseData (Cache);
}

VOID
MembersPlanErase (IN OUT JOB *Job, IN CACHE_USE Use)
{
  BCACHE_DEVICE *Cache = Job->Cache;

  if ((Use == CacheBlank) || (Use == CacheHoldsData)) {
    ContentsStepErase (&Job->Plan, Cache, Use == CacheBlank);
  } else {
    PlanStep (&Job->Plan, "Erase the cache on %s, with every copy of your data that it holds.", Cache->Name);
  }

  // A drive that looks blank still does after a cut, so it needs no mark.
  if (Use == CacheBlank) {
    PlanErase (&Job->Plan, Cache, 0);
    return;
  }

  PlanZero (&Job->Plan, Cache, 0, BCACHE_SUPERBLOCK_OFFSET);
  PlanBarrier (&Job->Plan);
  PlanWrite (&Job->Plan, Cache, BCACHE_SUPERBLOCK_OFFSET, Cache->BlockSize, gEraseMark);
  PlanBarrier (&Job->Plan);
  PlanErase (&Job->Plan, Cache, BCACHE_SUPERBLOCK_OFFSET + Cache->BlockSize);
}

VOID
MembersPlanUnmark (IN OUT JOB *Job)
{
  PlanBarrier (&Job->Plan);
  PlanZero (&Job->Plan, Job->Cache, BCACHE_SUPERBLOCK_OFFSET, BCACHE_SUPERBLOCK_OFFSET + Job->Cache->BlockSize);
}

STATIC VOID
StartSuperblock (IN UINT64 Version, IN UINT16 BlockSectors, OUT BCACHE_DISK_SUPERBLOCK *Superblock)
{
  ZeroMem (Superblock, sizeof (*Superblock));
  CopyMem (Superblock->Magic, mMagic, sizeof (mMagic));
  Superblock->OwnSector = BCACHE_SUPERBLOCK_SECTOR;
  Superblock->Version = Version;
  Superblock->BlockSectors = BlockSectors;
}

VOID
MembersNewBacking (IN JOB *Job, IN UINT32 BlockSize, OUT BCACHE_DISK_SUPERBLOCK *Backing)
{
  UINT8 Random[BCACHE_UUID_SIZE];

  StartSuperblock (BCACHE_VERSION_BACKING, (UINT16)(BlockSize / BCACHE_SECTOR_SIZE), Backing);
  Backing->BucketCountOrDataOffset = USUAL_DATA_OFFSET / BCACHE_SECTOR_SIZE;
  Backing->BucketSectors = USUAL_BUCKET_SIZE / BCACHE_SECTOR_SIZE;
  Job->Host->Random (Job->Host, Random);
  snprintf (
    (CHAR8 *)Backing->Label,
    BCACHE_LABEL_SIZE,
    LABEL_PREFIX "%02x%02x%02x%02x",
    Random[0],
    Random[1],
    Random[2],
    Random[3]);
}

VOID
MembersPlanBacking (IN OUT JOB *Job, IN OUT BCACHE_DISK_SUPERBLOCK *Backing)
{
  Job->Host->Random (Job->Host, Backing->DeviceUuid);
  Job->Host->Random (Job->Host, Backing->SetUuid);
  Backing->Flags &= ~(BCACHE_FLAG_STATE_MASK | BCACHE_FLAG_MODE_MASK);
  Backing->Sequence = BCACHE_STAMP_NONE;
  Backing->JournalBucketCount = 0;
  BcacheSealSuperblock (Backing);
  PlanWrite (&Job->Plan, Job->Backing, BCACHE_SUPERBLOCK_OFFSET, Job->Backing->BlockSize, Backing);
}

VOID
MembersPlanFormat (IN OUT JOB *Job, IN CONST BCACHE_DISK_SUPERBLOCK *Backing)
{
  BCACHE_DISK_SUPERBLOCK Cache;
  UINT64 BucketSize = USUAL_BUCKET_SIZE;

  while ((BucketSize > MIN_BUCKET_SIZE) && (Job->Cache->Size / BucketSize < AMPLE_BUCKETS)) {
    BucketSize /= 2;
  }

  StartSuperblock (BCACHE_VERSION_CACHE, Backing->BlockSectors, &Cache);
  Job->Host->Random (Job->Host, Cache.DeviceUuid);
  CopyMem (Cache.SetUuid, Backing->SetUuid, BCACHE_UUID_SIZE);
  CopyMem (Cache.Label, Backing->Label, BCACHE_LABEL_SIZE);
  Cache.BucketCountOrDataOffset = MIN (Job->Cache->Size / BucketSize, BCACHE_LIMIT_BUCKETS);
  Cache.BucketSectors = (UINT16)(BucketSize / BCACHE_SECTOR_SIZE);
  Cache.DevicesInSet = 1;
  Cache.FirstBucket = 1;

  // Linux keeps the stop stamp of a running backing in memory, and writes it again. It must never fit the new cache.
  if (Job->StaysInUse) {
    CopyMem (&Cache.Sequence, Cache.DeviceUuid, sizeof (Cache.Sequence) - 1);
  }

  BcacheSealSuperblock (&Cache);

  PlanStep (
    &Job->Plan, "Format %s as a writethrough cache of %llu MiB.", Job->Cache->Name, Job->Cache->Size / SIZE_1MB);
  PlanWrite (&Job->Plan, Job->Cache, BCACHE_SUPERBLOCK_OFFSET, Job->Cache->BlockSize, &Cache);
}
