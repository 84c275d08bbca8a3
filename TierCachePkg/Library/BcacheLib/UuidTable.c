/** @file
  Finds a backing's inode in the cache's UUID table.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Key.h"

// Slots are handed out from the start, so the first read nearly always has ours.
#define READ_SIZE SIZE_32KB

STATIC VOID
NoteOtherSlot (IN OUT BCACHE_MAP *Map, IN CONST BCACHE_UUID_SLOT *Slot)
{
  if ((Slot->Label[0] == 0) || (CompareMem (Slot->Label, Map->Backing->Label, BCACHE_LABEL_SIZE) != 0)) {
    Map->Figures.OtherVolumes++;
  } else if (IsZeroBuffer (Map->Figures.NextNamesake, BCACHE_UUID_SIZE)) {
    CopyMem (Map->Figures.NextNamesake, Slot->DeviceUuid, BCACHE_UUID_SIZE);
  }
}

BCACHE_STATUS
LoadUuidTable (IN OUT BCACHE_MAP *Map, IN CONST UINT64 *Key)
{
  UINT64 Pointer = BCACHE_KEY_POINTER (Key);
  UINTN Size = (UINTN)BCACHE_KEY_SECTORS (Key) * BCACHE_SECTOR_SIZE;
  UINTN Offset;
  CONST BCACHE_UUID_SLOT *Slot;
  BOOLEAN Listed = FALSE;

  if (!IsMetadataKey (Map, Key)) {
    return BcacheBadUuidTable;
  }

  // Linux does not judge this pointer's generation, so a stale one is no fault.
  (VOID) ApplyPointer (Map, Pointer);
  if (!ClaimBucket (Map, BucketOf (Map, Pointer))) {
    return BcacheBadUuidTable;
  }

  RETURN_IF_FAILED (MapGrow (Map, READ_SIZE, 1, (VOID *)&Map->NodeBuffer, &Map->NodeBufferCapacity));
  for (Offset = 0; Offset < Size; Offset += sizeof (*Slot)) {
    if (Offset % READ_SIZE == 0) {
      ReportProgress (Map, BcacheTaskJournal, 0, 1);
      RETURN_IF_FAILED (
        ReadMetadata (Map, CacheOffsetOf (Pointer) + Offset, MIN (READ_SIZE, Size - Offset), Map->NodeBuffer));
    }

    Slot = (CONST BCACHE_UUID_SLOT *)(Map->NodeBuffer + (Offset % READ_SIZE));
    if (!Listed && (CompareMem (Slot->DeviceUuid, Map->Backing->DeviceUuid, BCACHE_UUID_SIZE) == 0)) {
      Map->Figures.Inode = (UINT32)(Offset / sizeof (*Slot));
      Map->Origin = POSITION (Map->Figures.Inode, Map->Backing->DataOffset / BCACHE_SECTOR_SIZE);
      ZeroMem (Map->Figures.NextNamesake, BCACHE_UUID_SIZE);
      Listed = TRUE;
    } else if (IsZeroBuffer (Slot->DeviceUuid, BCACHE_UUID_SIZE)) {
      if (Listed) {
        break;
      }
    } else if (Slot->Retired == 0) {
      NoteOtherSlot (Map, Slot);
    }
  }

  return Listed ? BcacheOk : BcacheNotListed;
}
