/** @file
  I/O and detach, each only as far as the verdict allows.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/BaseMemoryLib.h>
#include <Library/VolumeLib.h>

STATIC BCACHE_STATUS
CheckRequest (IN CONST VOLUME *Volume, IN UINT64 Offset, IN UINT64 Length, IN BOOLEAN WholeBlocks)
{
  CONST BCACHE_MEMBER *Backing = Volume->Backing;

  if (!VolumeIsReadable (Volume)) {
    return BcacheNotAllowed;
  }

  if (
    (((Offset | Length) & ((WholeBlocks ? Backing->BlockSize : BCACHE_SECTOR_SIZE) - 1)) != 0) ||
    (Offset > Backing->VolumeSize) || (Length > Backing->VolumeSize - Offset)) {
    return BcacheBadRequest;
  }

  return BcacheOk;
}

BCACHE_STATUS
VolumeLookup (IN VOLUME *Volume, IN UINT64 Offset, IN UINT64 Length, OUT BCACHE_EXTENT *Extent)
{
  BCACHE_STATUS Status = (Length == 0) ? BcacheBadRequest : CheckRequest (Volume, Offset, Length, FALSE);

  if (Status != BcacheOk) {
    return Status;
  }

  if (Volume->Map != NULL) {
    return BcacheLookup (Volume->Map, Offset, Length, Extent);
  }

  Extent->Length = Length;
  Extent->CacheOffset = 0;
  Extent->Place = BcachePlaceBacking;
  Extent->Uncertain = Volume->Verdict == VerdictSalvage;
  return BcacheOk;
}

BCACHE_STATUS
VolumeRead (IN VOLUME *Volume, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer)
{
  BCACHE_STATUS Status = CheckRequest (Volume, Offset, Length, TRUE);
  BCACHE_DEVICE *Device;

  if ((Status != BcacheOk) || (Length == 0)) {
    return Status;
  }

  if (Volume->Map != NULL) {
    return BcacheRead (Volume->Map, Offset, Length, Buffer);
  }

  Device = Volume->Backing->Device;
  return Device->Read (Device, Volume->Backing->DataOffset + Offset, Length, Buffer) ? BcacheOk : BcacheReadFailed;
}

STATIC BCACHE_STATUS
WriteUncached (IN OUT VOLUME *Volume, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Buffer)
{
  BCACHE_MEMBER *Backing = Volume->Backing;
  BCACHE_DEVICE *Device = Backing->Device;
  BCACHE_STATUS Status;

  // Otherwise the cache could lay its old copies over this write. Stale alone is not enough:
  // when Linux attaches the cache again, it writes "clean" shortly before it retires the old slot.
  if ((Backing->State != BcacheStateNone) && !Volume->Renamed) {
    Status = BcacheReleaseBacking (Volume->Host, Backing, BcacheStateStale);
    if (Status != BcacheOk) {
      return Status;
    }

    Volume->Renamed = TRUE;
  }

  return (Device->Write (Device, Backing->DataOffset + Offset, Length, Buffer) && Device->Flush (Device))
           ? BcacheOk
           : BcacheWriteFailed;
}

BCACHE_STATUS
VolumeWrite (IN OUT VOLUME *Volume, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Buffer)
{
  BCACHE_STATUS Status = VolumeIsWritable (Volume) ? CheckRequest (Volume, Offset, Length, TRUE) : BcacheNotAllowed;

  if ((Status != BcacheOk) || (Length == 0)) {
    return Status;
  }

  Volume->Written = TRUE;
  return (Volume->Map != NULL) ? BcacheWrite (Volume->Map, Offset, Length, Buffer)
                               : WriteUncached (Volume, Offset, Length, Buffer);
}

BCACHE_STATUS
VolumeDetach (IN OUT VOLUME *Volume)
{
  BCACHE_MEMBER *Backing = Volume->Backing;
  BCACHE_STATUS Status = BcacheOk;

  if (!VolumeIsWritable (Volume)) {
    return BcacheNotAllowed;
  }

  if ((Backing->State == BcacheStateNone) && IsZeroBuffer (Backing->SetUuid, BCACHE_UUID_SIZE)) {
    return BcacheOk;
  }

  // A complete backing is right where the cache differs from it.
  Volume->Written = TRUE;
  if ((Volume->Map != NULL) && BcacheNeedsCache (Backing)) {
    Status = BcacheWriteBack (Volume->Map);
  }

  // If this fails, it may still have landed. The map stays, and writes through it are right either way.
  if (Status == BcacheOk) {
    Status = BcacheReleaseBacking (Volume->Host, Backing, BcacheStateNone);
  }

  if (Status == BcacheOk) {
    VolumeClose (Volume);
    Volume->Verdict = VerdictUncached;
    Volume->Cause = BcacheOk;
    Volume->Cache = NULL;
    Volume->Culprit = Backing;
    Volume->Figures.DirtyBytes = 0;
  }

  return Status;
}
