/** @file
  Recognises a slow drive that has lost its superblock.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Overwritten.h"
#include "Common/Gpt.h"
#include "Common/Owners.h"
#include "Common/Spare.h"

#include <Library/BaseMemoryLib.h>
#include <stdlib.h>

typedef struct {
  CONST BCACHE_MEMBER *Backing;
  UINT8 Newest[BCACHE_UUID_SIZE];
  BOOLEAN Others;
} SLOT_SEARCH;

/** Returns the block size with which the drive has a sound table where our volumes start, or 0. **/
STATIC UINT32
ReadInnerTable (IN BCACHE_DEVICE *Device, OUT GPT *Inner)
{
  WINDOW Window;

  for (UINT32 BlockSize = Device->BlockSize; BlockSize <= MAX_BLOCK_SIZE; BlockSize *= 2) {
    WindowOpen (&Window, Device, USUAL_DATA_OFFSET, Device->Size - USUAL_DATA_OFFSET)->BlockSize = BlockSize;
    if (GptRead (&Window.Device, Inner) == GptOk) {
      return BlockSize;
    }
  }

  return 0;
}

/** A job that was cut off leaves two tables that name the same partitions. Changes Inner. **/
STATIC BOOLEAN
IsCopyOf (IN OUT GPT *Inner, IN CONST GPT *Outer)
{
  GptMove (Inner, USUAL_DATA_OFFSET);
  return (CompareMem (Inner->Header.DiskGuid, Outer->Header.DiskGuid, GUID_SIZE) == 0) &&
         (Inner->Header.ArrayCrc == Outer->Header.ArrayCrc);
}

/** Version 0.1 knows no spare. Its disable leaves one before a volume whose start it has zeroed. **/
STATIC BOOLEAN
WasDisabled (IN BCACHE_DEVICE *Device, IN CONST GPT *Outer)
{
  UINT64 End = MIN (GptDataStart (Outer), SIZE_1MB);
  UINT64 Found;

  return (End > USUAL_DATA_OFFSET) && DeviceFindData (Device, USUAL_DATA_OFFSET, End, &Found) && (Found == End);
}

BOOLEAN
OverwrittenFind (IN BCACHE_DEVICE *Device, OUT BCACHE_MEMBER *Backing)
{
  BCACHE_MEMBER Member = { .Device = Device, .Role = BcacheRoleBacking, .Version = BCACHE_VERSION_BACKING };
  SPARE Spare;
  GPT *Tables;
  BOOLEAN HasOuter;
  BOOLEAN Found;

  if ((Device->Size < 2 * SIZE_1MB) || (Device->BlockSize > MAX_BLOCK_SIZE)) {
    return FALSE;
  }

  Tables = AllocateOrExit (2 * sizeof (*Tables));
  HasOuter = GptRead (Device, &Tables[0]) == GptOk;
  if (SpareRead (Device, &Spare)) {
    Member.BlockSize = (UINT32)Spare.BlockSize;
    CopyMem (Member.DeviceUuid, Spare.DeviceUuid, BCACHE_UUID_SIZE);
    CopyMem (Member.SetUuid, Spare.SetUuid, BCACHE_UUID_SIZE);
    CopyMem (Member.Label, Spare.Label, BCACHE_LABEL_SIZE);
    Found = (Member.BlockSize >= Device->BlockSize) && !(HasOuter && WasDisabled (Device, &Tables[0]));
  } else {
    Member.BlockSize = ReadInnerTable (Device, &Tables[1]);
    Found = (Member.BlockSize != 0) && !(HasOuter && IsCopyOf (&Tables[1], &Tables[0]));
  }

  free (Tables);
  if (Found) {
    Member.DataOffset = USUAL_DATA_OFFSET;
    Member.VolumeSize = (Device->Size - USUAL_DATA_OFFSET) / Member.BlockSize * Member.BlockSize;
    *Backing = Member;
  }

  return Found;
}

STATIC BOOLEAN
NoteSlot (VOID *Context, CONST BCACHE_UUID_SLOT *Slot)
{
  SLOT_SEARCH *Search = Context;

  if (OwnersIsSlotOf (Search->Backing, Slot)) {
    CopyMem (Search->Newest, Slot->DeviceUuid, BCACHE_UUID_SIZE);
  } else {
    Search->Others = TRUE;
  }

  return TRUE;
}

OVERWRITTEN_CACHE
OverwrittenAskCache (IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, IN OUT BCACHE_MEMBER *Backing)
{
  BOOLEAN HasSpare = !IsZeroBuffer (Backing->DeviceUuid, BCACHE_UUID_SIZE);
  BCACHE_MEMBER Paired = *Backing;
  SLOT_SEARCH Search = { .Backing = &Paired };
  OVERWRITTEN_CACHE Answer = OverwrittenUnsure;
  BCACHE_FIGURES Figures;
  BCACHE_STATUS Status;
  BCACHE_MAP *Map;

  if (
    !BcacheIsMember (Cache->Status) || (Cache->Role != BcacheRoleCache) ||
    (HasSpare ? (CompareMem (Cache->SetUuid, Backing->SetUuid, BCACHE_UUID_SIZE) != 0) : !OwnersHasOurLabel (Cache))) {
    return OverwrittenOtherCache;
  }

  if (!HasSpare) {
    CopyMem (Paired.SetUuid, Cache->SetUuid, BCACHE_UUID_SIZE);
    CopyMem (Paired.Label, Cache->Label, BCACHE_LABEL_SIZE);
  }

  Status = Cache->Emptying ? BcacheNeverRun : BcacheListSlots (Host, Cache, NoteSlot, &Search);
  if (!HasSpare && Search.Others) {
    return OverwrittenOtherCache;
  }

  *Backing = Paired;
  if ((Status != BcacheOk) || IsZeroBuffer (Search.Newest, BCACHE_UUID_SIZE)) {
    return ((Status == BcacheOk) || (Status == BcacheNeverRun)) ? OverwrittenComplete : OverwrittenUnsure;
  }

  CopyMem (Backing->DeviceUuid, Search.Newest, BCACHE_UUID_SIZE);
  if (BcacheOpenMap (Host, Cache, Backing, 0, &Figures, &Map) == BcacheOk) {
    Answer = OwnersBackingMatches (Map, Backing, BcachePlaceDirty) ? OverwrittenComplete : OverwrittenDiffers;
  }

  BcacheCloseMap (Map);
  if (Answer == OverwrittenDiffers) {
    Backing->State = BcacheStateDirty;
    Backing->Mode = BcacheModeWriteback;
  }

  return Answer;
}
