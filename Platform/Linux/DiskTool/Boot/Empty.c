/** @file
  Empties a cache that the kernel does not hold.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Empty.h"
#include "System/Visible.h"

// Linux gives the journal of a new cache one bucket in 128, and at least 2.
#define BUCKETS_PER_JOURNAL_BUCKET 128
#define MIN_JOURNAL_BUCKETS        2

/** Only the first sector changes, so the write cannot tear. **/
STATIC BOOLEAN
WriteSuperblock (IN BCACHE_DEVICE *Device, IN BOOLEAN Valid)
{
  BCACHE_DISK_SUPERBLOCK Disk;

  if (
    !Device->Read (Device, BCACHE_SUPERBLOCK_OFFSET, sizeof (Disk), &Disk) ||
    (Disk.JournalBucketCount > BCACHE_JOURNAL_BUCKETS)) {
    return FALSE;
  }

  Disk.Flags &= ~(BCACHE_FLAG_INITIALISED | BCACHE_FLAG_DISCARD);
  BcacheSealSuperblock (&Disk);
  Disk.Checksum = Valid ? Disk.Checksum : ~Disk.Checksum;
  return Device->Write (Device, BCACHE_SUPERBLOCK_OFFSET, Device->BlockSize, &Disk) && Device->Flush (Device);
}

/** Linux starts again at entry 1 and clears nothing. At its next start, an old entry would pass for the newest. **/
STATIC BOOLEAN
ZeroJournal (IN FILE_DEVICE *File, IN CONST BCACHE_MEMBER *Cache)
{
  UINT64 BucketSize = (UINT64)Cache->BucketSectors * BCACHE_SECTOR_SIZE;
  UINT64 Count = MAX (Cache->BucketCount / BUCKETS_PER_JOURNAL_BUCKET, MIN_JOURNAL_BUCKETS);

  Count = MIN (MIN (Count, BCACHE_JOURNAL_BUCKETS), Cache->BucketCount - Cache->FirstBucket);
  return FileDeviceZero (File, Cache->FirstBucket * BucketSize, Count * BucketSize) &&
         File->Device.Flush (&File->Device);
}

STATIC BOOLEAN
TakeStep (IN OUT BCACHE_MEMBER *Cache, IN BOOLEAN Last)
{
  FILE_DEVICE File;
  BOOLEAN Done = OpenByName (&File, MemberName (Cache).Text, FILE_DEVICE_WRITE | FILE_DEVICE_SHARED) &&
                 (!Last || ZeroJournal (&File, Cache)) && WriteSuperblock (&File.Device, Last);

  FileDeviceClose (&File);
  (VOID) BcacheProbe (Cache->Device, Cache);
  return Done;
}

BOOLEAN
EmptyBegin (IN OUT BCACHE_MEMBER *Cache)
{
  return TakeStep (Cache, FALSE) && Cache->Emptying;
}

BOOLEAN
EmptyFinish (IN OUT BCACHE_MEMBER *Cache)
{
  return TakeStep (Cache, TRUE) && (Cache->Status == BcacheOk);
}
