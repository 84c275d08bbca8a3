/** @file
  Legs of md arrays, in sizes and with faults that a guest cannot afford. The boot tests use real mdadm's.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

#define MD_MAGIC    0xA92B4EFCU
#define DATA_OFFSET (512ULL * SIZE_1KB)
#define END         (3ULL << 40) // A multiple of 64 KiB, a little before the device's end.
#define OLD_PLACE   (END - SIZE_64KB)
#define NEW_PLACE   (END + 16ULL * SIZE_1KB)

/// Zeros, but for an md superblock and the volume's first blocks.
typedef struct {
  BCACHE_DEVICE Device;
  BCACHE_MEMBER Member;
  UINT64 MdOffset;
  UINT32 Md[SIZE_4KB / sizeof (UINT32)];
  UINT64 Table[2ULL * SIZE_4KB / sizeof (UINT64)];
  UINT64 Reads;
  BOOLEAN Failing;
} SPARSE;

STATIC BOOLEAN
ReadSparse (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  SPARSE *Disk = (SPARSE *)This;

  CHECK ((((Offset | Length) % This->BlockSize) == 0) && (Length <= SIZE_4KB));
  Disk->Reads++;
  memset (Buffer, 0, Length);
  if (Offset == Disk->MdOffset) {
    memcpy (Buffer, Disk->Md, Length);
  } else if (Offset - DATA_OFFSET <= SIZE_4KB) {
    memcpy (Buffer, (UINT8 *)Disk->Table + (Offset - DATA_OFFSET), Length);
  }
  return !Disk->Failing;
}

/** Makes a leg of a mirror on a SATA drive, with metadata 0.90 or 1.0. **/
STATIC VOID
MakeLeg (SPARSE *Disk, UINT32 Version, UINT32 BlockSize)
{
  UINT64 Size = END + 24ULL * SIZE_1KB;

  *Disk = (SPARSE){
    .Device = { "leg", Size, BlockSize, TRUE, ReadSparse, NULL, NULL },
    .Member = { .Device = &Disk->Device,
                .Role = BcacheRoleBacking,
                .BlockSize = BlockSize,
                .DataOffset = DATA_OFFSET,
                .VolumeSize = Size - DATA_OFFSET },
    .MdOffset = (Version == 0) ? OLD_PLACE : NEW_PLACE,
    .Md = { MD_MAGIC,
            Version,
            [7] = 1,
            [8] = OLD_PLACE / SIZE_1KB,
            [36] = (UINT32)(NEW_PLACE / SECTOR),
            [37] = (NEW_PLACE / SECTOR) >> 32,
            [993] = 8 },
  };
}

STATIC BOOLEAN
IsLegWithGpt (SPARSE *Disk, UINT64 VolumeSize)
{
  UINT64 *Header = &Disk->Table[Disk->Device.BlockSize / sizeof (UINT64)];

  memcpy (Header, "EFI PART", sizeof (*Header));
  Header[4] = VolumeSize / Disk->Device.BlockSize - 1;
  return BcacheIsMirrorLeg (&Disk->Member);
}

TEST (ALegIsToldFromAMemberByWhereTheVolumeEnds)
{
  SPARSE Disk;

  for (UINT32 Case = 0; Case < 4; Case++) {
    UINT32 BlockSize = (Case < 2) ? SECTOR : SIZE_4KB;

    CONTEXT ("version %u, blocks of %u", Case % 2, BlockSize);
    MakeLeg (&Disk, Case % 2, BlockSize);
    CHECK (BcacheIsMirrorLeg (&Disk.Member));
    CHECK (IsLegWithGpt (&Disk, Disk.MdOffset - DATA_OFFSET));
    CHECK (!IsLegWithGpt (&Disk, Disk.MdOffset - DATA_OFFSET + BlockSize));
    CHECK (!IsLegWithGpt (&Disk, Disk.Member.VolumeSize));
    CHECK (IsLegWithGpt (&Disk, 2 * Disk.Member.VolumeSize));

    Disk.Member.Role = BcacheRoleCache;
    Disk.Member.BucketSectors = SIZE_64KB / SECTOR;
    Disk.Member.BucketCount = Disk.MdOffset / SIZE_64KB;
    CHECK (BcacheIsMirrorLeg (&Disk.Member));
    Disk.Member.BucketCount++;
    CHECK (!BcacheIsMirrorLeg (&Disk.Member));
    Disk.Member.Status = BcacheTruncated;
    CHECK (BcacheIsMirrorLeg (&Disk.Member));
  }
}

TEST (AnArrayInsideTheVolumeMakesNoLeg)
{
  UINT32 Partition[] = { 2048, (OLD_PLACE - DATA_OFFSET) / SIZE_4KB - 2048 + 1 };
  SPARSE Disk;

  MakeLeg (&Disk, 1, SECTOR);
  Disk.Md[36] -= DATA_OFFSET / SECTOR;
  CHECK (!BcacheIsMirrorLeg (&Disk.Member));

  MakeLeg (&Disk, 0, SECTOR);
  Disk.Md[8] -= DATA_OFFSET / SIZE_1KB;
  CHECK (BcacheIsMirrorLeg (&Disk.Member));
  Disk.Md[993] = 252;
  CHECK (!BcacheIsMirrorLeg (&Disk.Member));

  MakeLeg (&Disk, 0, SIZE_4KB);
  memcpy ((UINT8 *)Disk.Table + 470, Partition, sizeof (Partition));
  CHECK (BcacheIsMirrorLeg (&Disk.Member));
  Disk.Table[63] = 0xAA55ULL << 48;
  CHECK (!BcacheIsMirrorLeg (&Disk.Member));
}

TEST (OnlyMembersAreReadForAnMdSuperblock)
{
  SPARSE Disk;

  MakeLeg (&Disk, 0, SECTOR);
  Disk.Member.Status = BcacheNotBcache;
  CHECK (!BcacheIsMirrorLeg (&Disk.Member));
  CHECK_EQUAL (Disk.Reads, 0);

  Disk.Member.Status = BcacheOk;
  Disk.Failing = TRUE;
  CHECK (!BcacheIsMirrorLeg (&Disk.Member));
  CHECK_EQUAL (Disk.Reads, 2);
}
