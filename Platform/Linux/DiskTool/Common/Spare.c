/** @file
  The spare superblock.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Spare.h"
#include "Common/Device.h"

#include <Library/BaseMemoryLib.h>
#include <Library/Crc64Lib.h>

/// Not bcache's magic, so that no other program takes the spare for a member.
#define SPARE_MAGIC "TierCache spare 1"

STATIC UINT64
Checksum (IN CONST SPARE *Spare)
{
  return ~Crc64Update (MAX_UINT64, (CONST UINT8 *)Spare + sizeof (UINT64), sizeof (*Spare) - sizeof (UINT64));
}

BOOLEAN
SpareRead (IN BCACHE_DEVICE *Device, OUT SPARE *Spare)
{
  UINT8 Block[MAX_BLOCK_SIZE];

  if ((Device->Size < USUAL_DATA_OFFSET + SIZE_4KB) || !Device->Read (Device, SPARE_OFFSET, sizeof (Block), Block)) {
    return FALSE;
  }

  CopyMem (Spare, Block, sizeof (*Spare));
  return (CompareMem (Spare->Magic, SPARE_MAGIC, sizeof (SPARE_MAGIC)) == 0) && (Spare->Checksum == Checksum (Spare)) &&
         (Spare->DataOffset == USUAL_DATA_OFFSET) && (Spare->BlockSize >= BCACHE_SECTOR_SIZE) &&
         (Spare->BlockSize <= MAX_BLOCK_SIZE) && ((Spare->BlockSize & (Spare->BlockSize - 1)) == 0);
}

VOID
SparePlanWrite (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN CONST BCACHE_DISK_SUPERBLOCK *Superblock)
{
  UINT8 Block[MAX_BLOCK_SIZE];
  SPARE Spare;

  if (
    (Superblock->Version == BCACHE_VERSION_BACKING_ORIGINAL) ||
    (Superblock->BucketCountOrDataOffset != USUAL_DATA_OFFSET / BCACHE_SECTOR_SIZE) ||
    !PlanReadResult (Plan, Device, SPARE_OFFSET, Device->BlockSize, Block) ||
    (!IsZeroBuffer (Block, Device->BlockSize) && !SpareRead (Device, &Spare))) {
    return;
  }

  Spare = (SPARE){ .Magic = SPARE_MAGIC, .DataOffset = USUAL_DATA_OFFSET };
  Spare.BlockSize = (UINT64)Superblock->BlockSectors * BCACHE_SECTOR_SIZE;
  CopyMem (Spare.DeviceUuid, Superblock->DeviceUuid, BCACHE_UUID_SIZE);
  CopyMem (Spare.SetUuid, Superblock->SetUuid, BCACHE_UUID_SIZE);
  CopyMem (Spare.Label, Superblock->Label, BCACHE_LABEL_SIZE);
  Spare.Checksum = Checksum (&Spare);
  CopyMem (Block, &Spare, sizeof (Spare));
  PlanStep (Plan, "Keep a spare superblock in the unused start of %s.", Device->Name);
  PlanWrite (Plan, Device, SPARE_OFFSET, Device->BlockSize, Block);
}

VOID
SparePlanRemove (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device)
{
  SPARE Spare;

  if (SpareRead (Device, &Spare)) {
    PlanStep (Plan, "Zero the spare superblock.");
    PlanZero (Plan, Device, SPARE_OFFSET, SPARE_OFFSET + Device->BlockSize);
  }
}
