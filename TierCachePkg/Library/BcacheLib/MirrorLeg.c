/** @file
  Tells a member from a leg of an md array that holds a member.

  With metadata 0.90 or 1.0, md keeps its superblock at the end of each leg, so a leg starts with the
  array's bcache superblock. But the end of a real member can hold an md superblock too: that of an
  array inside the volume, or one left from the drive's earlier use.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

#define MD_MAGIC        0xA92B4EFCU
#define MD_LEVEL_MIRROR 1

// Linux picks bcache's device number from this range. SATA, SCSI, USB and NVMe drives have fixed numbers outside it.
#define FIRST_DYNAMIC_MAJOR 234
#define LAST_DYNAMIC_MAJOR  254

#define GPT_SIGNATURE 0x5452415020494645ULL // "EFI PART"
#define MBR_SIGNATURE 0xAA55

#pragma pack(1)

typedef struct {
  UINT32 Magic;
  UINT32 MajorVersion;
  UINT32 Unused1[5];
  UINT32 Level;
  UINT32 UsedKibibytes; ///< Of each leg.
  UINT32 Unused2[984];
  UINT32 DeviceMajor; ///< Of this leg, when md last wrote to it.
  UINT32 Unused3[30];
} MD_SUPERBLOCK_0;

typedef struct {
  UINT32 Magic;
  UINT32 MajorVersion;
  UINT8 Unused[136];
  UINT64 OwnSector; ///< Counted from the start of the leg.
} MD_SUPERBLOCK_1;

typedef struct {
  UINT64 Signature;
  UINT8 Unused[24];
  UINT64 BackupBlock;
} GPT_START;

typedef struct {
  UINT8 BootCode[446];

  struct {
    UINT8 Unused[8];
    UINT32 FirstBlock;
    UINT32 BlockCount;
  } Partitions[4];

  UINT16 Signature;
} MBR;

#pragma pack()

typedef union {
  MD_SUPERBLOCK_0 Md0;
  MD_SUPERBLOCK_1 Md1;
  GPT_START Gpt;
  MBR Mbr;
} BLOCK;

STATIC_ASSERT (sizeof (BLOCK) == SIZE_4KB, "one read gives any of them");

/** Returns how many blocks the volume's partition table spans, or 0 if the backing shows no table. **/
STATIC UINT64
PartitionedBlocks (IN CONST BCACHE_MEMBER *Backing)
{
  UINT64 Blocks = 0;
  BLOCK Block;

  if (
    (DeviceRead (Backing->Device, Backing->DataOffset + Backing->BlockSize, Backing->BlockSize, &Block) == BcacheOk) &&
    (Block.Gpt.Signature == GPT_SIGNATURE)) {
    return Block.Gpt.BackupBlock + 1;
  }

  if (
    (DeviceRead (Backing->Device, Backing->DataOffset, Backing->BlockSize, &Block) == BcacheOk) &&
    (Block.Mbr.Signature == MBR_SIGNATURE)) {
    for (UINTN Index = 0; Index < ARRAY_SIZE (Block.Mbr.Partitions); Index++) {
      Blocks = MAX (Blocks, (UINT64)Block.Mbr.Partitions[Index].FirstBlock + Block.Mbr.Partitions[Index].BlockCount);
    }
  }

  return Blocks;
}

/**
  Tells whether the member's own layout fits the device, and needs more of it than an array that ended
  at ArrayEnd could give. The layout on the first leg of a striped array does not fit the device.
**/
STATIC BOOLEAN
ReachesPast (IN CONST BCACHE_MEMBER *Member, IN UINT64 ArrayEnd)
{
  UINT64 Blocks;

  if (Member->Status != BcacheOk) {
    return FALSE;
  }

  if (Member->Role == BcacheRoleCache) {
    return (UINT64)Member->BucketCount * Member->BucketSectors * BCACHE_SECTOR_SIZE > ArrayEnd;
  }

  Blocks = PartitionedBlocks (Member);
  return (Blocks != 0) && (Blocks <= Member->VolumeSize / Member->BlockSize) &&
         (Member->DataOffset + (Blocks * Member->BlockSize) > ArrayEnd);
}

/** This version records its own place, which differs from the real one if the array starts inside the volume. **/
STATIC BOOLEAN
IsVersion1Leg (IN CONST BCACHE_MEMBER *Member)
{
  UINT64 Offset = (Member->Device->Size & ~(UINT64)(SIZE_4KB - 1)) - (2ULL * SIZE_4KB);
  BLOCK Block;

  return (DeviceRead (Member->Device, Offset, sizeof (Block), &Block) == BcacheOk) && (Block.Md1.Magic == MD_MAGIC) &&
         (Block.Md1.MajorVersion == 1) && (Block.Md1.OwnSector == Offset / BCACHE_SECTOR_SIZE) &&
         !ReachesPast (Member, Offset);
}

/** This version does not say where its array starts. Unless something shows that it starts later, it is a leg. **/
STATIC BOOLEAN
IsVersion0Leg (IN CONST BCACHE_MEMBER *Member)
{
  UINT64 Offset = (Member->Device->Size & ~(UINT64)(SIZE_64KB - 1)) - SIZE_64KB;
  UINT64 Used;
  BOOLEAN FillsVolume;
  BLOCK Block;

  if (
    (Member->Device->Size < 2ULL * SIZE_64KB) ||
    (DeviceRead (Member->Device, Offset, sizeof (Block), &Block) != BcacheOk) || (Block.Md0.Magic != MD_MAGIC) ||
    (Block.Md0.MajorVersion != 0)) {
    return FALSE;
  }

  Used = (UINT64)Block.Md0.UsedKibibytes * SIZE_1KB;
  FillsVolume = (Member->DataOffset != 0) && (Member->DataOffset + Used == Offset) &&
                (Block.Md0.DeviceMajor >= FIRST_DYNAMIC_MAJOR) && (Block.Md0.DeviceMajor <= LAST_DYNAMIC_MAJOR);
  return !FillsVolume && !ReachesPast (Member, (Block.Md0.Level == MD_LEVEL_MIRROR) ? MIN (Used, Offset) : Offset);
}

BOOLEAN
BcacheIsMirrorLeg (IN CONST BCACHE_MEMBER *Member)
{
  return BcacheIsMember (Member->Status) && (IsVersion1Leg (Member) || IsVersion0Leg (Member));
}
