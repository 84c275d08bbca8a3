/** @file
  Reads and writes the volume's data through a map.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

BCACHE_STATUS
BcacheRead (IN BCACHE_MAP *Map, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer)
{
  BCACHE_EXTENT Extent;
  BCACHE_STATUS Status;
  UINT8 *Target;
  UINTN Done;

  if (!IsInsideVolume (Map, Offset, Length)) {
    return BcacheBadRequest;
  }

  for (Done = 0; Done < Length; Done += (UINTN)Extent.Length) {
    Target = (UINT8 *)Buffer + Done;
    Status = BcacheLookup (Map, Offset + Done, Length - Done, &Extent);
    if (Extent.Uncertain && !IsSalvaging (Map)) {
      return BcacheExtentInMetadata;
    }

    if ((Status == BcacheOk) && (Extent.Place != BcachePlaceBacking)) {
      Status = DeviceRead (Map->Cache->Device, Extent.CacheOffset, (UINTN)Extent.Length, Target);
    }

    if ((Extent.Place == BcachePlaceBacking) || ((Status != BcacheOk) && (Extent.Place == BcachePlaceClean))) {
      Status =
        DeviceRead (Map->Backing->Device, Map->Backing->DataOffset + Offset + Done, (UINTN)Extent.Length, Target);
    }

    RETURN_IF_FAILED (Status);
  }

  return BcacheOk;
}

/** Writes Source over each cached copy of a range and flushes or, where Source is NULL, only looks them up. **/
STATIC BCACHE_STATUS
OverwriteCopies (IN BCACHE_MAP *Map, IN UINT64 Offset, IN UINTN Length, IN CONST UINT8 *Source OPTIONAL)
{
  BCACHE_EXTENT Extent;
  BOOLEAN Wrote = FALSE;
  UINTN Done;

  for (Done = 0; Done < Length; Done += (UINTN)Extent.Length) {
    RETURN_IF_FAILED (BcacheLookup (Map, Offset + Done, Length - Done, &Extent));
    if ((Source != NULL) && (Extent.Place != BcachePlaceBacking)) {
      RETURN_IF_FAILED (DeviceWrite (Map->Cache->Device, Extent.CacheOffset, (UINTN)Extent.Length, Source + Done));
      Wrote = TRUE;
    }
  }

  return Wrote ? DeviceFlush (Map->Cache->Device) : BcacheOk;
}

BCACHE_STATUS
BcacheWrite (IN BCACHE_MAP *Map, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Buffer)
{
  if (!MapAllowsWrites (Map) || Map->Cache->Device->ReadOnly) {
    return BcacheNotAllowed;
  }

  if (!IsInsideVolume (Map, Offset, Length)) {
    return BcacheBadRequest;
  }

  // A range whose copies cannot be found is refused before the backing changes.
  RETURN_IF_FAILED (OverwriteCopies (Map, Offset, Length, NULL));
  RETURN_IF_FAILED (DeviceWrite (Map->Backing->Device, Map->Backing->DataOffset + Offset, Length, Buffer));
  RETURN_IF_FAILED (DeviceFlush (Map->Backing->Device));
  return OverwriteCopies (Map, Offset, Length, Buffer);
}
