/** @file
  Recognises a slow drive that has lost its superblock.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Overwritten.h"
#include "Common/Gpt.h"
#include "Common/Owners.h"
#include "Common/Signature.h"
#include "Common/Spare.h"

#include <Library/BaseMemoryLib.h>
#include <stdlib.h>

typedef struct {
  CONST BCACHE_MEMBER *Backing;
  UINT8 Newest[BCACHE_UUID_SIZE];
  BOOLEAN Others;
} SLOT_SEARCH;

/** A job that was cut off leaves a copy of the plain disk's table, which may have been edited since. Changes Inner. **/
STATIC BOOLEAN
IsCopyOf (IN OUT GPT *Inner, IN CONST GPT *Outer)
{
  BOOLEAN Same;

  GptMove (Inner, USUAL_DATA_OFFSET);
  Same = Inner->Header.ArrayCrc == Outer->Header.ArrayCrc;
  for (UINT32 Index = 0; Index < MIN (Inner->Header.EntryCount, Outer->Header.EntryCount); Index++) {
    CONST GPT_ENTRY *Old = GptEntry (Inner, Index);
    CONST GPT_ENTRY *New = GptEntry (Outer, Index);

    Same |= (Old != NULL) && (New != NULL) && (Old->FirstLba == New->FirstLba) &&
            (CompareMem (Old->Guid, New->Guid, GUID_SIZE) == 0);
  }

  return Same && (CompareMem (Inner->Header.DiskGuid, Outer->Header.DiskGuid, GUID_SIZE) == 0);
}

/** A volume from create need not have a GPT. What it has instead then starts in the gap before any partition. **/
STATIC BOOLEAN
HasSignatureInGap (IN BCACHE_DEVICE *Device, IN CONST GPT *Outer)
{
  UINT64 Found;

  // Only half of the drive is shown to libblkid: a signature at its end may be the last partition's.
  return (GptDataStart (Outer) >= SIZE_1MB) && DeviceFindData (Device, USUAL_DATA_OFFSET, SIZE_1MB, &Found) &&
         (Found != SIZE_1MB) && (SignatureFind (Device, USUAL_DATA_OFFSET, Device->Size / 2, NULL).Type[0] != '\0');
}

/** Returns the block size of a volume that is known only by what lies where our volumes start; or 0. **/
STATIC UINT32
FindByContents (IN BCACHE_DEVICE *Device, IN CONST GPT *Outer OPTIONAL, OUT GPT *Inner)
{
  WINDOW Window;
  GPT_STATUS Status;
  BOOLEAN HasNoGpt = TRUE;

  for (UINT32 BlockSize = Device->BlockSize; BlockSize <= MAX_BLOCK_SIZE; BlockSize *= 2) {
    WindowOpen (&Window, Device, USUAL_DATA_OFFSET, Device->Size - USUAL_DATA_OFFSET)->BlockSize = BlockSize;
    Status = GptRead (&Window.Device, Inner);
    if ((Status == GptOk) || (Status == GptTooLarge)) {
      return ((Status == GptOk) && (Outer != NULL) && IsCopyOf (Inner, Outer)) ? 0 : BlockSize;
    }

    HasNoGpt = HasNoGpt && ((Status == GptAbsent) || (Status == GptMbrOnly) || (Status == GptHybrid));
  }

  return (HasNoGpt && (Outer != NULL) && HasSignatureInGap (Device, Outer)) ? Device->BlockSize : 0;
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
    Member.BlockSize = FindByContents (Device, HasOuter ? &Tables[0] : NULL, &Tables[1]);
    Found = Member.BlockSize != 0;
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

/** Linux reads the GPT at each start, so another volume's cache usually gives itself away by a clean copy of its own. **/
STATIC BOOLEAN
CachesAnotherTable (IN BCACHE_MAP *Map, IN CONST BCACHE_MEMBER *Backing)
{
  UINT32 Block = Backing->BlockSize;
  BCACHE_EXTENT Extent;
  GPT_HEADER Cached;
  GPT_HEADER Stored;

  return (BcacheLookup (Map, Block, Block, &Extent) == BcacheOk) && (Extent.Place == BcachePlaceClean) &&
         (BcacheRead (Map, Block, Block, &Cached) == BcacheOk) &&
         Backing->Device->Read (Backing->Device, Backing->DataOffset + Block, Block, &Stored) &&
         (CompareMem (Cached.DiskGuid, Stored.DiskGuid, GUID_SIZE) != 0);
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

  if ((Status != BcacheOk) || IsZeroBuffer (Search.Newest, BCACHE_UUID_SIZE)) {
    *Backing = Paired;
    return ((Status == BcacheOk) || (Status == BcacheNeverRun)) ? OverwrittenComplete : OverwrittenUnsure;
  }

  CopyMem (Paired.DeviceUuid, Search.Newest, BCACHE_UUID_SIZE);
  if (BcacheOpenMap (Host, Cache, &Paired, 0, &Figures, &Map) == BcacheOk) {
    Answer = (!HasSpare && CachesAnotherTable (Map, &Paired))        ? OverwrittenOtherCache
             : OwnersBackingMatches (Map, &Paired, BcachePlaceDirty) ? OverwrittenComplete
                                                                     : OverwrittenDiffers;
  }

  BcacheCloseMap (Map);
  if (Answer != OverwrittenOtherCache) {
    *Backing = Paired;
  }

  if (Answer == OverwrittenDiffers) {
    Backing->State = BcacheStateDirty;
    Backing->Mode = BcacheModeWriteback;
  }

  return Answer;
}
