/** @file
  Decodes the superblock of either member, and makes the one change that firmware may make to it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

#define MIN_BUCKETS        128
#define MIN_BUCKET_SECTORS 8
#define KNOWN_FEATURES     (BCACHE_FEATURE_OBSOLETE_BUCKET | BCACHE_FEATURE_LOG_BUCKET)

// A new device UUID differs from the old one in these first bytes only, so that a cache's old slot can be recognised.
#define RENEWED_UUID_BYTES 6

STATIC CONST UINT8 mMagic[] = BCACHE_MAGIC;

STATIC BOOLEAN
IsPowerOfTwo (IN UINT64 Value)
{
  return (Value != 0) && ((Value & (Value - 1)) == 0);
}

STATIC UINT64
SuperblockChecksum (IN CONST BCACHE_DISK_SUPERBLOCK *Disk)
{
  UINTN Size = OFFSET_OF (BCACHE_DISK_SUPERBLOCK, JournalBuckets) + (Disk->JournalBucketCount * sizeof (UINT64));

  return ~Crc64Update (MAX_UINT64, (CONST UINT8 *)Disk + sizeof (UINT64), Size - sizeof (UINT64));
}

VOID
BcacheSealSuperblock (IN OUT BCACHE_DISK_SUPERBLOCK *Superblock)
{
  Superblock->Checksum = SuperblockChecksum (Superblock);
}

STATIC BCACHE_ROLE
RoleOfVersion (IN UINT64 Version)
{
  switch (Version) {
    case BCACHE_VERSION_CACHE_ORIGINAL:
    case BCACHE_VERSION_CACHE:
    case BCACHE_VERSION_CACHE_FEATURES:
      return BcacheRoleCache;
    case BCACHE_VERSION_BACKING_ORIGINAL:
    case BCACHE_VERSION_BACKING:
    case BCACHE_VERSION_BACKING_FEATURES:
      return BcacheRoleBacking;
    default:
      return BcacheRoleUnknown;
  }
}

STATIC BCACHE_STATUS
DecodeBacking (IN CONST BCACHE_DISK_SUPERBLOCK *Disk, IN OUT BCACHE_MEMBER *Member)
{
  UINT64 DeviceSectors = Member->Device->Size / BCACHE_SECTOR_SIZE;
  UINT64 DataSector = Disk->BucketCountOrDataOffset;

  if (Disk->Version == BCACHE_VERSION_BACKING_ORIGINAL) {
    DataSector = BCACHE_MIN_DATA_OFFSET;
  }

  if ((Disk->Flags & BCACHE_FLAG_MODE_MASK) > BcacheModeNone) {
    return BcacheUnknownFeature;
  }

  if (DataSector < BCACHE_MIN_DATA_OFFSET) {
    return BcacheBadSuperblock;
  }

  if (DeviceSectors >= POSITION_MAX_SECTOR) {
    return BcachePastLimit;
  }

  if ((DataSector >= DeviceSectors) || (DeviceSectors - DataSector < Disk->BlockSectors)) {
    return BcacheTruncated;
  }

  Member->Mode = (BCACHE_MODE)(Disk->Flags & BCACHE_FLAG_MODE_MASK);
  Member->State = (BCACHE_STATE)((Disk->Flags & BCACHE_FLAG_STATE_MASK) >> BCACHE_FLAG_STATE_SHIFT);
  Member->DataOffset = DataSector * BCACHE_SECTOR_SIZE;
  Member->VolumeSize = (Member->Device->Size - Member->DataOffset) & ~(UINT64)(Member->BlockSize - 1);
  return ((Member->DataOffset & (Member->Device->BlockSize - 1)) == 0) ? BcacheOk : BcacheBadBlockSize;
}

STATIC BCACHE_STATUS
DecodeBucketSize (IN CONST BCACHE_DISK_SUPERBLOCK *Disk, IN OUT BCACHE_MEMBER *Member)
{
  UINT64 Features = 0;
  UINT64 Sectors = Disk->BucketSectors;

  // Older tools leave junk where later versions keep their features.
  if (Disk->Version == BCACHE_VERSION_CACHE_FEATURES) {
    Features = Disk->IncompatibleFeatures;
    if ((Disk->CompatibleFeatures | Disk->ReadOnlyFeatures | (Features & ~KNOWN_FEATURES)) != 0) {
      return BcacheUnknownFeature;
    }
  }

  Member->ObsoleteLayout = (Features & BCACHE_FEATURE_OBSOLETE_BUCKET) != 0;
  if ((Features & BCACHE_FEATURE_LOG_BUCKET) != 0) {
    Sectors = (Sectors < 32) ? (1ULL << Sectors) : 0;
  } else if (Member->ObsoleteLayout) {
    Sectors += (UINT64)Disk->ObsoleteBucketSectorsHigh << 16;
  }

  if (!IsPowerOfTwo (Sectors) || (Sectors < MIN_BUCKET_SECTORS)) {
    return BcacheBadSuperblock;
  }

  Member->BucketSectors = (UINT32)Sectors;
  return (Sectors > BCACHE_LIMIT_BUCKET_SECTORS) ? BcachePastLimit : BcacheOk;
}

STATIC BCACHE_STATUS
DecodeCache (IN CONST BCACHE_DISK_SUPERBLOCK *Disk, IN OUT BCACHE_MEMBER *Member)
{
  UINT64 Buckets = Disk->BucketCountOrDataOffset;
  UINT32 Index;

  RETURN_IF_FAILED (DecodeBucketSize (Disk, Member));
  if (Buckets > BCACHE_LIMIT_BUCKETS) {
    return BcachePastLimit;
  }

  if (
    (Buckets < MIN_BUCKETS) || ((UINT64)Disk->FirstBucket + Disk->JournalBucketCount > Buckets) ||
    ((UINT64)Disk->FirstBucket * Member->BucketSectors < BCACHE_MIN_DATA_OFFSET) ||
    (Disk->DevicesInSet > BCACHE_MAX_DEVICES) || (Disk->DeviceIndex >= Disk->DevicesInSet) ||
    IsZeroBuffer (Disk->SetUuid, BCACHE_UUID_SIZE)) {
    return BcacheBadSuperblock;
  }

  for (Index = 0; Index < Disk->JournalBucketCount; Index++) {
    if (Disk->JournalBuckets[Index] != (UINT64)Disk->FirstBucket + Index) {
      return BcacheBadSuperblock;
    }
  }

  Member->Initialised = (Disk->Flags & BCACHE_FLAG_INITIALISED) != 0;
  Member->Discard = (Disk->Flags & BCACHE_FLAG_DISCARD) != 0;
  Member->BucketCount = (UINT32)Buckets;
  Member->FirstBucket = Disk->FirstBucket;
  Member->JournalBucketCount = Disk->JournalBucketCount;
  Member->DeviceIndex = Disk->DeviceIndex;
  return (Buckets * Member->BucketSectors > Member->Device->Size / BCACHE_SECTOR_SIZE) ? BcacheTruncated : BcacheOk;
}

STATIC BCACHE_STATUS
DecodeFields (IN CONST BCACHE_DISK_SUPERBLOCK *Disk, IN OUT BCACHE_MEMBER *Member)
{
  if ((Disk->OwnSector != BCACHE_SUPERBLOCK_SECTOR) || IsZeroBuffer (Disk->DeviceUuid, BCACHE_UUID_SIZE)) {
    return BcacheBadSuperblock;
  }

  if (Member->Role == BcacheRoleUnknown) {
    return BcacheUnknownVersion;
  }

  Member->Sequence = Disk->Sequence;
  Member->BlockSize = Disk->BlockSectors * BCACHE_SECTOR_SIZE;
  if (
    !IsPowerOfTwo (Member->BlockSize) || (Member->BlockSize > SIZE_4KB) ||
    (Member->BlockSize < Member->Device->BlockSize)) {
    return BcacheBadBlockSize;
  }

  return (Member->Role == BcacheRoleBacking) ? DecodeBacking (Disk, Member) : DecodeCache (Disk, Member);
}

STATIC BCACHE_STATUS
ReadSuperblock (IN BCACHE_DEVICE *Device, OUT BCACHE_DISK_SUPERBLOCK *Disk, OUT BCACHE_MEMBER *Member)
{
  ZeroMem (Member, sizeof (*Member));
  Member->Device = Device;
  if (
    !IsPowerOfTwo (Device->BlockSize) || (Device->BlockSize < BCACHE_SECTOR_SIZE) || (Device->BlockSize > SIZE_4KB) ||
    (Device->Size < BCACHE_SUPERBLOCK_OFFSET + BCACHE_SUPERBLOCK_SIZE)) {
    return BcacheNotBcache;
  }

  RETURN_IF_FAILED (DeviceRead (Device, BCACHE_SUPERBLOCK_OFFSET, sizeof (*Disk), Disk));

  // Higher versions under the same magic are bcachefs.
  if ((CompareMem (Disk->Magic, mMagic, sizeof (mMagic)) != 0) || (Disk->Version > BCACHE_VERSION_BACKING_FEATURES)) {
    return BcacheNotBcache;
  }

  Member->Version = Disk->Version;
  Member->Role = RoleOfVersion (Disk->Version);
  CopyMem (Member->DeviceUuid, Disk->DeviceUuid, BCACHE_UUID_SIZE);
  CopyMem (Member->SetUuid, Disk->SetUuid, BCACHE_UUID_SIZE);
  CopyMem (Member->Label, Disk->Label, BCACHE_LABEL_SIZE);
  if (Disk->JournalBucketCount > BCACHE_JOURNAL_BUCKETS) {
    return BcacheBadSuperblock;
  }

  if (Disk->Checksum != SuperblockChecksum (Disk)) {
    Member->Plausible = DecodeFields (Disk, Member) == BcacheOk;
    Member->Emptying = Member->Plausible && (Member->Role == BcacheRoleCache) && !Member->Initialised &&
                       (Disk->Checksum == ~SuperblockChecksum (Disk));
    return BcacheBadSuperblock;
  }

  return DecodeFields (Disk, Member);
}

BCACHE_STATUS
BcacheProbe (IN BCACHE_DEVICE *Device, OUT BCACHE_MEMBER *Member)
{
  BCACHE_DISK_SUPERBLOCK Disk;

  Member->Status = ReadSuperblock (Device, &Disk, Member);
  return Member->Status;
}

STATIC VOID
ReplaceDeviceUuid (IN BCACHE_HOST *Host, IN OUT UINT8 *Uuid)
{
  UINT8 Random[BCACHE_UUID_SIZE];
  UINTN Index;

  // Mixed into the old one, even a poor random source gives a UUID that is new, and unique to this disk.
  Host->Random (Host, Random);
  for (Index = RENEWED_UUID_BYTES; Index < BCACHE_UUID_SIZE; Index++) {
    Random[Index % RENEWED_UUID_BYTES] ^= Random[Index];
  }

  Random[0] |= 1;
  for (Index = 0; Index < RENEWED_UUID_BYTES; Index++) {
    Uuid[Index] = (UINT8)(Uuid[Index] + Random[Index]);
  }
}

BOOLEAN
BcacheUuidsAreRelated (IN CONST UINT8 *One, IN CONST UINT8 *Other)
{
  return CompareMem (One + RENEWED_UUID_BYTES, Other + RENEWED_UUID_BYTES, BCACHE_UUID_SIZE - RENEWED_UUID_BYTES) == 0;
}

BCACHE_STATUS
BcacheReleaseBacking (IN BCACHE_HOST *Host, IN OUT BCACHE_MEMBER *Backing, IN BCACHE_STATE State)
{
  BCACHE_DISK_SUPERBLOCK Disk;
  BCACHE_MEMBER Current;

  if ((State != BcacheStateStale) && (State != BcacheStateNone)) {
    return BcacheBadRequest;
  }

  // The UUID is not compared: an earlier attempt may have landed, although it was reported as failed.
  RETURN_IF_FAILED (ReadSuperblock (Backing->Device, &Disk, &Current));
  if ((Current.Role != BcacheRoleBacking) || (Current.DataOffset != Backing->DataOffset)) {
    return BcacheBadSuperblock;
  }

  ReplaceDeviceUuid (Host, Disk.DeviceUuid);
  Disk.Flags = (Disk.Flags & ~BCACHE_FLAG_STATE_MASK) | ((UINT64)State << BCACHE_FLAG_STATE_SHIFT);
  if (State == BcacheStateNone) {
    ZeroMem (Disk.SetUuid, BCACHE_UUID_SIZE);
  }

  // A backing that was stale already keeps its stamp, which tells Linux that the power failed.
  if (Current.State != State) {
    Disk.Sequence = BCACHE_STAMP_NONE;
  }

  // Every changed byte is in the first sector, so the write cannot tear.
  BcacheSealSuperblock (&Disk);
  RETURN_IF_FAILED (DeviceWrite (Backing->Device, BCACHE_SUPERBLOCK_OFFSET, Backing->Device->BlockSize, &Disk));
  RETURN_IF_FAILED (DeviceFlush (Backing->Device));

  Backing->State = State;
  Backing->Sequence = Disk.Sequence;
  CopyMem (Backing->DeviceUuid, Disk.DeviceUuid, BCACHE_UUID_SIZE);
  CopyMem (Backing->SetUuid, Disk.SetUuid, BCACHE_UUID_SIZE);
  return BcacheOk;
}
