/** @file
  Measures what a slow drive has lost at its end.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Rescue/CutOff.h"
#include "Common/Gpt.h"

/// Half the largest backing, so that no position in the map overflows.
#define SEARCH_END (1ULL << 52)

typedef struct {
  BCACHE_DEVICE Device;
  VOLUME *Volume;
} VOLUME_DEVICE;

/** Gives the backing's own copy where there is no volume to read. **/
STATIC BOOLEAN
ReadVolume (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  VOLUME *Volume = BASE_CR (This, VOLUME_DEVICE, Device)->Volume;
  BCACHE_DEVICE *Backing = Volume->Backing->Device;

  return (VolumeRead (Volume, Offset, Length, Buffer) == BcacheOk) ||
         Backing->Read (Backing, Volume->Backing->DataOffset + Offset, Length, Buffer);
}

/** Returns the size that the volume's own GPT was made for, or 0. **/
STATIC UINT64
SizeInTable (IN VOLUME *Volume)
{
  UINT32 BlockSize = Volume->Backing->BlockSize;
  VOLUME_DEVICE Disk = {
    .Device = { .Name = "The volume", .Size = Volume->Backing->VolumeSize, .BlockSize = BlockSize, .Read = ReadVolume },
    .Volume = Volume,
  };
  GPT_HEADER Header;

  if ((GptReadHeader (&Disk.Device, 1, &Header) != GptOk) || (Header.AlternateLba >= SEARCH_END / BlockSize)) {
    return 0;
  }

  return (Header.AlternateLba + 1) * BlockSize;
}

/** Returns the size that the volume has in a partition of some size. **/
STATIC UINT64
SizeInPartition (IN CONST BCACHE_MEMBER *Backing, IN UINT64 PartitionSize)
{
  if ((PartitionSize <= Backing->DataOffset) || (PartitionSize >= SEARCH_END)) {
    return 0;
  }

  return (PartitionSize - Backing->DataOffset) / Backing->BlockSize * Backing->BlockSize;
}

VOID
CutOffMeasure (OUT CUT_OFF *CutOff, IN VOLUME *Volume, IN UINT64 PartitionSize)
{
  BCACHE_FIGURES Figures;
  BCACHE_EXTENT Extent;
  UINT64 Size;
  UINT64 End;

  *CutOff = (CUT_OFF){ .Length = 0 };
  if ((Volume->Backing == NULL) || (Volume->Verdict == VerdictUnsupported)) {
    return;
  }

  Size = Volume->Backing->VolumeSize;
  End = MAX (SizeInTable (Volume), SizeInPartition (Volume->Backing, PartitionSize));
  End = MAX (End, Size);

  // Opening a map for salvage does not look past the end, and the check that does may not have been reached.
  if (
    (Volume->Cause == BcacheDirtyPastEnd) ||
    ((Volume->Map != NULL) && ((End > Size) || (Volume->Verdict == VerdictSalvage)))) {
    CutOff->Uncut = *Volume->Backing;
    CutOff->Uncut.VolumeSize = SEARCH_END;
    (void)BcacheOpenMap (Volume->Host, Volume->Cache, &CutOff->Uncut, BCACHE_OPEN_SALVAGE, &Figures, &CutOff->Map);
  }

  for (UINT64 Offset = Size; (CutOff->Map != NULL) && (Offset < SEARCH_END); Offset += Extent.Length) {
    if (BcacheLookup (CutOff->Map, Offset, SEARCH_END - Offset, &Extent) != BcacheOk) {
      break;
    }

    if (Extent.Place == BcachePlaceDirty) {
      End = MAX (End, Offset + Extent.Length);
    }
  }

  // Whatever the search met, this cause proves that something is missing.
  CutOff->Length = MAX (End - Size, (Volume->Cause == BcacheDirtyPastEnd) ? Volume->Backing->BlockSize : 0);
}

VOID
CutOffClose (IN OUT CUT_OFF *CutOff)
{
  BcacheCloseMap (CutOff->Map);
  CutOff->Map = NULL;
}
