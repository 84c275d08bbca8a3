/** @file
  Resolves a leaf's key sets, and the journal above them, into runs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Key.h"

STATIC BCACHE_STATUS
LayLeafSet (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf, IN CONST BCACHE_KEY_SET *Set)
{
  CONST UINT64 *Key = (CONST UINT64 *)(Set + 1);
  CONST UINT64 *Limit = Key + Set->KeyWords;
  CONST UINT64 Lower = Leaf->Lower;
  UINT64 Previous = 0;
  RUN *First;
  RUN *Out;
  RUN Run;

  RETURN_IF_FAILED (OverlayReserve (Map, &Map->Scratch, (Set->KeyWords / 2) + 1));
  First = &Map->Scratch.Runs[Map->Scratch.Count];
  for (Out = First; Key < Limit; Key = NextKey (Key)) {
    if (!KeyFits (Key, Limit)) {
      return BcacheBadNode;
    }

    if (BCACHE_KEY_SECTORS (Key) == 0) {
      continue;
    }

    if (!DecodeExtentKey (Map, Key, &Run) || (Run.Start < Previous)) {
      return BcacheBadNode;
    }

    // Linux never looks in this leaf for positions below it.
    Previous = Run.End;
    if (Run.End > Lower) {
      CopyRun (Out++, &Run);
    }
  }

  if (Previous > Leaf->Upper) {
    return BcacheBadNode;
  }

  if (Out > First) {
    TrimRunFront (First, Lower);
  }

  Map->Figures.LeafKeys += (UINTN)(Out - First);
  Map->Scratch.Count += (UINTN)(Out - First);
  return OverlayCloseLayer (Map, &Map->Scratch);
}

/** Adds the leaf's sets to the scratch overlay. *UsedBytes is how far the good ones reach, also on failure. **/
STATIC BCACHE_STATUS
LayLeafSets (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf, IN UINT32 Size, OUT UINT32 *UsedBytes)
{
  CONST BCACHE_KEY_SET *Set;
  NODE Node;

  *UsedBytes = 0;
  OverlayClear (&Map->Scratch);
  if (Size == 0) {
    return BcacheOk;
  }

  RETURN_IF_FAILED (ReadNode (Map, Leaf->Pointer, Size, &Node));
  for (;;) {
    RETURN_IF_FAILED (NextKeySet (Map, &Node, &Set));
    if (Set == NULL) {
      return BcacheOk;
    }

    RETURN_IF_FAILED (LayLeafSet (Map, Leaf, Set));
    *UsedBytes = Node.Next;
  }
}

/** Lays the journal's part of the leaf's range over the scratch overlay, and flattens it. **/
STATIC BCACHE_STATUS
LayJournal (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf)
{
  OVERLAY *Overlay = &Map->Scratch;
  CONST RUN_LIST *Batch;
  RUN *Slice;
  UINTN Index;
  UINTN First;
  UINTN End;

  for (Index = 0; Index < Map->ReplayCount; Index++) {
    Batch = &Map->Replay[Index];
    First = FindRun (Batch, Leaf->Lower);
    End = FindRun (Batch, Leaf->Upper);
    if ((End < Batch->Count) && (Batch->Runs[End].Start < Leaf->Upper)) {
      End++;
    }

    if (First < End) {
      RETURN_IF_FAILED (OverlayReserve (Map, Overlay, End - First));
      Slice = CopyMem (&Overlay->Runs[Overlay->Count], &Batch->Runs[First], (End - First) * sizeof (RUN));
      TrimRunFront (Slice, Leaf->Lower);
      Slice[End - First - 1].End = MIN (Slice[End - First - 1].End, Leaf->Upper);
      Overlay->Count += End - First;
      RETURN_IF_FAILED (OverlayCloseLayer (Map, Overlay));
    }
  }

  return OverlayFlatten (Map, Overlay);
}

/** Returns those of the scratch overlay's runs that belong to our volume. **/
STATIC RUN_LIST
OurRuns (IN CONST BCACHE_MAP *Map)
{
  RUN_LIST List = { Map->Scratch.Runs, Map->Scratch.Count };
  UINTN First = FindRun (&List, Map->Origin);

  List.Count = FindRun (&List, POSITION (Map->Figures.Inode, POSITION_MAX_SECTOR)) - First;
  List.Runs = (List.Count != 0) ? &List.Runs[First] : NULL;
  return List;
}

/** Counts by bucket, because a pointer in a later leaf may still turn the whole bucket stale. **/
STATIC VOID
CountDirtySectors (IN OUT BCACHE_MAP *Map, IN OUT LEAF *Leaf)
{
  RUN_LIST Ours = OurRuns (Map);
  UINT32 *Buckets = Map->Buckets;
  UINT32 Shift = Map->BucketShift;
  UINT32 Any = 0;
  UINT32 Sectors;
  UINT32 *Bucket;
  CONST RUN *Run;
  UINTN Index;

  // Without a branch on the dirty flag, which cannot be predicted.
  for (Index = 0; Index < Ours.Count; Index++) {
    Run = &Ours.Runs[Index];
    if ((Run->Value & RUN_MAPPED) != 0) {
      Bucket = &Buckets[BCACHE_POINTER_SECTOR (Run->Value) >> Shift];
      Sectors = (UINT32)((Run->End - Run->Start) * (Run->Value / RUN_DIRTY));
      if ((UINT8)*Bucket == BCACHE_POINTER_GENERATION (Run->Value)) {
        *Bucket += Sectors << BUCKET_DIRTY_SHIFT;
        Any |= Sectors;
      }
    }
  }

  Leaf->MayBeDirty = Any != 0;
  if (Leaf->MayBeDirty && (Ours.Runs[Ours.Count - 1].End > BackingEnd (Map))) {
    Map->MayBeDirtyPastEnd = TRUE;
  }
}

BCACHE_STATUS
VerifyLeaf (IN OUT BCACHE_MAP *Map, IN OUT LEAF *Leaf, IN UINT32 Size)
{
  BCACHE_STATUS Status = LayLeafSets (Map, Leaf, Size, &Leaf->UsedBytes);
  UINTN Index;

  if ((Status != BcacheOk) && !CanPassOver (Map, Status)) {
    return Status;
  }

  Leaf->Damaged = (Status != BcacheOk) || (Size == 0);

  //
  // Only keys that show may raise generations. Linux keeps those within 128 generations of their
  // buckets, but forgets overwritten ones, which can grow so old that they look new.
  //
  RETURN_IF_FAILED (OverlayFlatten (Map, &Map->Scratch));
  for (Index = 0; Index < Map->Scratch.Count; Index++) {
    ApplyDataRun (Map, &Map->Scratch.Runs[Index]);
  }

  RETURN_IF_FAILED (LayJournal (Map, Leaf));
  CountDirtySectors (Map, Leaf);
  return BcacheOk;
}

STATIC BOOLEAN
IsLive (IN CONST BCACHE_MAP *Map, IN CONST RUN *Run)
{
  if ((Run->Value & RUN_MAPPED) == 0) {
    return FALSE;
  }

  if ((Map->Flags & BCACHE_OPEN_WITHOUT_GENERATIONS) != 0) {
    return TRUE;
  }

  // Clean data in a suspect bucket is better read from the backing.
  return IsCurrent (Map, Run->Value) &&
         (((Run->Value & RUN_DIRTY) != 0) || IsTrustedBucket (Map, BucketOf (Map, Run->Value)));
}

BCACHE_STATUS
ResolveLeaf (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf)
{
  OVERLAY *Overlay = &Map->Scratch;
  UINT32 UsedBytes;
  UINTN Index;
  UINTN Kept = 0;
  RUN_LIST Ours;

  RETURN_IF_FAILED (LayLeafSets (Map, Leaf, Leaf->UsedBytes, &UsedBytes));
  if (UsedBytes != Leaf->UsedBytes) {
    return BcacheBadNode;
  }

  RETURN_IF_FAILED (LayJournal (Map, Leaf));
  Ours = OurRuns (Map);
  for (Index = 0; Index < Ours.Count; Index++) {
    if (IsLive (Map, &Ours.Runs[Index])) {
      CopyRun (&Overlay->Runs[Kept++], &Ours.Runs[Index]);
    }
  }

  Overlay->Count = Kept;
  return BcacheOk;
}
