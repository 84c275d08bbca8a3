/** @file
  Finds out which volumes a cache serves.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Owners.h"

#include <Library/BaseMemoryLib.h>

typedef struct {
  BCACHE_HOST *Host;
  CONST BCACHE_MEMBER *Cache;
  CONST BCACHE_MEMBER *CONST *Backings;
  UINTN Count;
  CACHE_OWNERS Owners;
} SURVEY;

typedef struct {
  CONST BCACHE_MEMBER *Backing;
  UINT8 Uuid[BCACHE_UUID_SIZE];
} SEARCH;

BOOLEAN
OwnersHasOurLabel (IN CONST BCACHE_MEMBER *Member)
{
  return CompareMem (Member->Label, LABEL_PREFIX, strlen (LABEL_PREFIX)) == 0;
}

STATIC BOOLEAN
HasUuid (IN CONST BCACHE_MEMBER *Backing, IN CONST UINT8 *Uuid)
{
  return CompareMem (Backing->DeviceUuid, Uuid, BCACHE_UUID_SIZE) == 0;
}

STATIC BOOLEAN
SharesLabel (IN CONST BCACHE_MEMBER *Backing, IN CONST BCACHE_UUID_SLOT *Slot)
{
  return (Slot->Label[0] != 0) && (CompareMem (Slot->Label, Backing->Label, BCACHE_LABEL_SIZE) == 0);
}

/** Older drivers replace the whole UUID, and then only our label shows whose a slot was. **/
BOOLEAN
OwnersIsSlotOf (IN CONST BCACHE_MEMBER *Backing, IN CONST BCACHE_UUID_SLOT *Slot)
{
  return BcacheUuidsAreRelated (Backing->DeviceUuid, Slot->DeviceUuid) ||
         (OwnersHasOurLabel (Backing) && SharesLabel (Backing, Slot));
}

STATIC BOOLEAN
NoteLastUuid (VOID *Context, CONST BCACHE_UUID_SLOT *Slot)
{
  SEARCH *Search = Context;

  if (OwnersIsSlotOf (Search->Backing, Slot)) {
    CopyMem (Search->Uuid, Slot->DeviceUuid, BCACHE_UUID_SIZE);
  }

  return !HasUuid (Search->Backing, Slot->DeviceUuid);
}

BOOLEAN
OwnersLastUuid (IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Backing, OUT UINT8 *Uuid)
{
  SEARCH Search = { .Backing = Backing };
  BCACHE_STATUS Status = BcacheListSlots (Host, Cache, NoteLastUuid, &Search);

  CopyMem (Uuid, Search.Uuid, BCACHE_UUID_SIZE);
  return (Status == BcacheOk) && !IsZeroBuffer (Uuid, BCACHE_UUID_SIZE);
}

BOOLEAN
OwnersBackingMatches (IN BCACHE_MAP *Map, IN CONST BCACHE_MEMBER *Backing, IN BCACHE_PLACE Place)
{
  STATIC UINT8 Cached[SIZE_1MB];
  STATIC UINT8 Stored[SIZE_1MB];
  BCACHE_DEVICE *Device = Backing->Device;
  BCACHE_EXTENT Extent;

  for (UINT64 Offset = 0; Offset < Backing->VolumeSize; Offset += Extent.Length) {
    if (BcacheLookup (Map, Offset, Backing->VolumeSize - Offset, &Extent) != BcacheOk) {
      return FALSE;
    }

    if (Extent.Place == Place) {
      Extent.Length = MIN (Extent.Length, sizeof (Cached));
      if (
        (BcacheRead (Map, Offset, Extent.Length, Cached) != BcacheOk) ||
        !Device->Read (Device, Backing->DataOffset + Offset, Extent.Length, Stored) ||
        (CompareMem (Cached, Stored, Extent.Length) != 0)) {
        return FALSE;
      }
    }
  }

  return TRUE;
}

/** Tells whether the slot of one of a backing's earlier UUIDs can be dropped without loss. **/
STATIC BOOLEAN
OldSlotIsUnneeded (IN CONST SURVEY *Survey, IN CONST BCACHE_MEMBER *Backing, IN CONST BCACHE_UUID_SLOT *Slot)
{
  BCACHE_MEMBER Earlier = *Backing;
  BCACHE_FIGURES Figures;
  BCACHE_MAP *Map;
  BOOLEAN Unneeded;

  // The power failed while the backing was marked as complete, and firmware has renamed it since.
  if (
    (Backing->State == BcacheStateStale) && (Backing->Sequence == BCACHE_STAMP_RUNNING) &&
    OwnersLastUuid (Survey->Host, Survey->Cache, Backing, Earlier.DeviceUuid) && HasUuid (&Earlier, Slot->DeviceUuid) &&
    (Backing->Mode != BcacheModeWriteback)) {
    return TRUE;
  }

  CopyMem (Earlier.DeviceUuid, Slot->DeviceUuid, BCACHE_UUID_SIZE);
  CopyMem (Earlier.SetUuid, Survey->Cache->SetUuid, BCACHE_UUID_SIZE);
  Unneeded = (BcacheOpenMap (Survey->Host, Survey->Cache, &Earlier, 0, &Figures, &Map) == BcacheOk) &&
             ((Figures.DirtyBytes == 0) || OwnersBackingMatches (Map, &Earlier, BcachePlaceDirty));
  BcacheCloseMap (Map);
  return Unneeded;
}

STATIC BOOLEAN
LookForOtherVolumes (VOID *Context, CONST BCACHE_UUID_SLOT *Slot)
{
  SURVEY *Survey = Context;

  for (UINTN Index = 0; Index < Survey->Count; Index++) {
    if (OwnersIsSlotOf (Survey->Backings[Index], Slot) || SharesLabel (Survey->Backings[Index], Slot)) {
      return TRUE;
    }
  }

  Survey->Owners = OwnersOthersToo;
  return FALSE;
}

STATIC BOOLEAN
LookForNeededSlots (VOID *Context, CONST BCACHE_UUID_SLOT *Slot)
{
  SURVEY *Survey = Context;
  CONST BCACHE_MEMBER *Heir = NULL;

  for (UINTN Index = 0; Index < Survey->Count; Index++) {
    if (HasUuid (Survey->Backings[Index], Slot->DeviceUuid)) {
      return TRUE;
    }

    Heir = OwnersIsSlotOf (Survey->Backings[Index], Slot) ? Survey->Backings[Index] : Heir;
  }

  if ((Heir == NULL) || !OldSlotIsUnneeded (Survey, Heir, Slot)) {
    Survey->Owners = OwnersUnsure;
  }

  return Survey->Owners == OwnersOnlyThese;
}

CACHE_OWNERS
OwnersOfCache (
  IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *CONST *Backings, IN UINTN Count)
{
  SURVEY Survey = { Host, Cache, Backings, Count, OwnersOnlyThese };
  BCACHE_STATUS Status = BcacheListSlots (Host, Cache, LookForOtherVolumes, &Survey);

  if (Cache->Emptying || (Status == BcacheNeverRun)) {
    return OwnersOnlyThese;
  }

  // This pass reads the whole btree for each earlier UUID, so it comes last.
  if ((Status == BcacheOk) && (Survey.Owners == OwnersOnlyThese)) {
    Status = BcacheListSlots (Host, Cache, LookForNeededSlots, &Survey);
  }

  return (Status == BcacheOk) ? Survey.Owners : OwnersUnsure;
}
