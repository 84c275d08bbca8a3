/** @file
  Reads the cache's UUID table, in which a slot's index is its volume's inode.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Key.h"

// Slots are handed out from the start, so the first read nearly always has ours.
#define READ_SIZE SIZE_32KB

STATIC UINT32
SlotCount (IN CONST UINT64 *Key)
{
  return BCACHE_KEY_SECTORS (Key) * (BCACHE_SECTOR_SIZE / sizeof (BCACHE_UUID_SLOT));
}

/** Slots must be asked for in order, from 0. Each lasts until the next call. **/
STATIC BCACHE_STATUS
ReadSlot (IN OUT BCACHE_MAP *Map, IN CONST UINT64 *Key, IN UINT32 Index, OUT CONST BCACHE_UUID_SLOT **Slot)
{
  UINTN Offset = Index * sizeof (**Slot);
  UINTN Left = (SlotCount (Key) - Index) * sizeof (**Slot);

  if (Offset % READ_SIZE == 0) {
    ReportProgress (Map, BcacheTaskJournal, 0, 1);
    RETURN_IF_FAILED (MapGrow (Map, READ_SIZE, 1, (VOID *)&Map->NodeBuffer, &Map->NodeBufferCapacity));
    RETURN_IF_FAILED (
      ReadMetadata (Map, CacheOffsetOf (BCACHE_KEY_POINTER (Key)) + Offset, MIN (READ_SIZE, Left), Map->NodeBuffer));
  }

  *Slot = (CONST BCACHE_UUID_SLOT *)(Map->NodeBuffer + (Offset % READ_SIZE));
  return BcacheOk;
}

BCACHE_STATUS
LoadUuidTable (IN OUT BCACHE_MAP *Map, IN CONST UINT64 *Key)
{
  UINT64 Pointer = BCACHE_KEY_POINTER (Key);
  CONST BCACHE_UUID_SLOT *Slot;
  UINT32 Index;

  if (!IsMetadataKey (Map, Key)) {
    return BcacheBadUuidTable;
  }

  // Linux does not judge this pointer's generation, so a stale one is no fault.
  (VOID) ApplyPointer (Map, Pointer);
  if (!ClaimBucket (Map, BucketOf (Map, Pointer))) {
    return BcacheBadUuidTable;
  }

  for (Index = 0; Index < SlotCount (Key); Index++) {
    RETURN_IF_FAILED (ReadSlot (Map, Key, Index, &Slot));
    if (CompareMem (Slot->DeviceUuid, Map->Backing->DeviceUuid, BCACHE_UUID_SIZE) == 0) {
      Map->Figures.Inode = Index;
      Map->Origin = POSITION (Index, Map->Backing->DataOffset / BCACHE_SECTOR_SIZE);
      return BcacheOk;
    }
  }

  return BcacheNotListed;
}

STATIC BCACHE_STATUS
VisitSlots (IN OUT BCACHE_MAP *Map, IN BCACHE_SLOT_VISITOR Visit, IN VOID *Context)
{
  BCACHE_JOURNAL_ENTRY Head;
  CONST BCACHE_UUID_SLOT *Slot;
  UINT32 Index;

  RETURN_IF_FAILED (LoadJournalHead (Map, &Head));
  if (!IsMetadataKey (Map, Head.UuidTableKey)) {
    return BcacheBadUuidTable;
  }

  for (Index = 0; Index < SlotCount (Head.UuidTableKey); Index++) {
    RETURN_IF_FAILED (ReadSlot (Map, Head.UuidTableKey, Index, &Slot));
    if (!IsZeroBuffer (Slot->DeviceUuid, BCACHE_UUID_SIZE) && (Slot->Retired == 0) && !Visit (Context, Slot)) {
      break;
    }
  }

  return BcacheOk;
}

BCACHE_STATUS
BcacheListSlots (IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, IN BCACHE_SLOT_VISITOR Visit, IN VOID *Context)
{
  BCACHE_MAP *Map;
  BCACHE_STATUS Status;

  RETURN_IF_FAILED (Cache->Status);
  if (!Cache->Initialised) {
    return BcacheNeverRun;
  }

  RETURN_IF_FAILED (NewMap (Host, Cache, &Map));
  Status = VisitSlots (Map, Visit, Context);
  BcacheCloseMap (Map);
  return Status;
}
