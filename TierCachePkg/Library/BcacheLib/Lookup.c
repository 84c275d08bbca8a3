/** @file
  Finds where a range of the volume lives.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Key.h"

BOOLEAN
IsInsideVolume (IN CONST BCACHE_MAP *Map, IN UINT64 Offset, IN UINT64 Length)
{
  return ((Offset | Length) % BCACHE_SECTOR_SIZE == 0) && (Offset <= Map->Backing->VolumeSize) &&
         (Length <= Map->Backing->VolumeSize - Offset);
}

/** The leaves cover the whole inode, so there always is one. **/
STATIC LEAF *
FindLeaf (IN CONST BCACHE_MAP *Map, IN UINT64 Position)
{
  UINTN Low = 0;
  UINTN High = Map->LeafCount - 1;
  UINTN Middle;

  ASSERT (Map->LeafCount > 0);
  while (Low < High) {
    Middle = Low + ((High - Low) / 2);
    if (Map->Leaves[Middle].Upper > Position) {
      High = Middle;
    } else {
      Low = Middle + 1;
    }
  }

  return &Map->Leaves[Low];
}

BCACHE_STATUS
LookupPiece (IN OUT BCACHE_MAP *Map, IN UINT64 Offset, IN UINT64 Length, OUT BCACHE_EXTENT *Extent)
{
  UINT64 Position = Map->Origin + (Offset / BCACHE_SECTOR_SIZE);
  LEAF *Leaf = FindLeaf (Map, Position);
  UINT64 End = MIN (Leaf->Upper, Position + (Length / BCACHE_SECTOR_SIZE));
  BCACHE_STATUS Status = MakeResident (Map, Leaf);
  CONST RUN *Run = NULL;
  UINTN Index;

  Extent->Place = BcachePlaceBacking;
  Extent->CacheOffset = 0;
  Extent->Uncertain = Leaf->Damaged || Map->JournalIncomplete;
  if (Status == BcacheOk) {
    Index = FindRun (&Leaf->Live, Position);
    Run = (Index < Leaf->Live.Count) ? &Leaf->Live.Runs[Index] : NULL;
  } else if (Leaf->MayBeDirty) {
    Extent->Place = BcachePlaceDirty;
  }

  if ((Run != NULL) && (Run->Start > Position)) {
    End = MIN (End, Run->Start);
  } else if (Run != NULL) {
    End = MIN (End, Run->End);
    Extent->Place = ((Run->Value & RUN_DIRTY) != 0) ? BcachePlaceDirty : BcachePlaceClean;
    Extent->CacheOffset = CacheOffsetOf (Run->Value) + ((Position - Run->Start) * BCACHE_SECTOR_SIZE);
    if (!IsTrustedBucket (Map, BucketOf (Map, Run->Value))) {
      Extent->Uncertain = TRUE;
    }
  }

  ASSERT (End > Position);
  Extent->Length = (End - Position) * BCACHE_SECTOR_SIZE;
  return Status;
}

STATIC BOOLEAN
Continues (IN CONST BCACHE_EXTENT *Extent, IN CONST BCACHE_EXTENT *Next)
{
  return (Next->Place == Extent->Place) && (Next->Uncertain == Extent->Uncertain) &&
         ((Next->Place == BcachePlaceBacking) || (Next->CacheOffset == Extent->CacheOffset + Extent->Length));
}

BCACHE_STATUS
BcacheLookup (IN BCACHE_MAP *Map, IN UINT64 Offset, IN UINT64 Length, OUT BCACHE_EXTENT *Extent)
{
  BCACHE_EXTENT Next;

  if ((Length == 0) || !IsInsideVolume (Map, Offset, Length)) {
    return BcacheBadRequest;
  }

  RETURN_IF_FAILED (LookupPiece (Map, Offset, Length, Extent));

  // A failure further on is left for the lookup that starts there.
  while ((Extent->Length < Length) &&
         (LookupPiece (Map, Offset + Extent->Length, Length - Extent->Length, &Next) == BcacheOk) &&
         Continues (Extent, &Next)) {
    Extent->Length += Next.Length;
  }

  return BcacheOk;
}
