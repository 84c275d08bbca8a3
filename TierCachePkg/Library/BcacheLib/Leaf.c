/** @file
  Resolves a leaf's key sets, and the journal above them, into runs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Key.h"

/** Checks a set's keys, writes a run for each that has a size, and returns the output's end; or NULL if one is bad. **/
OWN_REGISTERS RUN *
DecodeLeafSet (IN CONST BCACHE_MAP *Map, IN CONST BCACHE_KEY_SET *Set, OUT RUN *Out)
{
  CONST USABLE_AREA Usable = Map->Usable;
  CONST UINT64 *Key = (CONST UINT64 *)(Set + 1);
  CONST UINT64 *Limit = Key + Set->KeyWords;
  UINT64 Previous = 0;
  RUN Run;

  while (Key < Limit) {
    switch (TakeExtentKey (&Usable, &Key, Limit, &Run)) {
      case KeyBad:
        return NULL;
      case KeyEmpty:
        break;
      case KeyExtent:
        if (Run.Start < Previous) {
          return NULL;
        }

        Previous = Run.End;
        CopyRun (Out++, &Run);
    }
  }

  return Out;
}

STATIC BCACHE_STATUS
LayLeafSet (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf, IN CONST BCACHE_KEY_SET *Set)
{
  RUN_LIST Layer;
  RUN *End;
  UINTN Below;

  RETURN_IF_FAILED (OverlayReserve (Map, &Map->Scratch, (Set->KeyWords / 2) + 1));
  Layer.Runs = &Map->Scratch.Runs[Map->Scratch.Count];
  End = DecodeLeafSet (Map, Set, Layer.Runs);
  if ((End == NULL) || ((End > Layer.Runs) && (End[-1].End > Leaf->Upper))) {
    return BcacheBadNode;
  }

  // Linux never looks in this leaf for positions below it.
  Layer.Count = (UINTN)(End - Layer.Runs);
  Below = FindRun (&Layer, Leaf->Lower);
  Layer.Count -= Below;
  if (Layer.Count != 0) {
    CopyMem (Layer.Runs, &Layer.Runs[Below], (Below != 0) ? Layer.Count * sizeof (RUN) : 0);
    TrimRunFront (Layer.Runs, Leaf->Lower);
  }

  Map->Figures.LeafKeys += Layer.Count;
  Map->Scratch.Count += Layer.Count;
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

/** Lays the journal's part of the leaf's range over an overlay, and flattens it. **/
STATIC BCACHE_STATUS
LayJournal (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf, IN OUT OVERLAY *Overlay)
{
  PILE *Pile = &Map->Pile;
  CONST RUN_LIST *Batch;
  RUN *Slice;
  UINTN Index;
  UINTN First;
  UINTN End;

  Pile->Count = 0;
  for (Index = 0; Index < Map->ReplayCount; Index++) {
    Batch = &Map->Replay[Index];
    First = FindRun (Batch, Leaf->Lower);
    End = FindRun (Batch, Leaf->Upper);
    if ((End < Batch->Count) && (Batch->Runs[End].Start < Leaf->Upper)) {
      End++;
    }

    if (First < End) {
      RETURN_IF_FAILED (PileReserve (Map, End - First));
      Slice = CopyMem (&Pile->Runs[Pile->Count], &Batch->Runs[First], (End - First) * sizeof (RUN));
      TrimRunFront (Slice, Leaf->Lower);
      Slice[End - First - 1].End = MIN (Slice[End - First - 1].End, Leaf->Upper);
      Pile->Count += End - First;
    }

    if ((Pile->Count >= PILE_RUNS) || (Index + 1 == Map->ReplayCount)) {
      RETURN_IF_FAILED (PileLay (Map, Overlay));
    }
  }

  return OverlayFlatten (Map, Overlay);
}

BCACHE_STATUS
VerifyLeaf (IN OUT BCACHE_MAP *Map, IN OUT LEAF *Leaf, IN UINT32 Size)
{
  BCACHE_STATUS Status = LayLeafSets (Map, Leaf, Size, &Leaf->UsedBytes);

  if ((Status != BcacheOk) && !CanPassOver (Map, Status)) {
    return Status;
  }

  Leaf->Damaged = (Status != BcacheOk) || (Size == 0);

  //
  // Only keys that show may raise generations. Linux keeps those within 128 generations of their
  // buckets, but forgets overwritten ones, which can grow so old that they look new.
  //
  RETURN_IF_FAILED (OverlayFlatten (Map, &Map->Scratch));
  OverlayClear (&Map->JournalPart);
  RETURN_IF_FAILED (LayJournal (Map, Leaf, &Map->JournalPart));
  TallyLeaf (Map, Leaf);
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

/** Tells whether a live run starts where another ends, on the volume and in the cache, as dirty and as trusted. **/
STATIC BOOLEAN
Extends (IN CONST BCACHE_MAP *Map, IN CONST RUN *Run, IN CONST RUN *Earlier)
{
  UINT64 FlagsAndSector = (Earlier->Value >> BCACHE_POINTER_SECTOR_SHIFT) + (Earlier->End - Earlier->Start);

  return (Run->Start == Earlier->End) && ((Run->Value >> BCACHE_POINTER_SECTOR_SHIFT) == FlagsAndSector) &&
         (IsTrustedBucket (Map, BucketOf (Map, Run->Value)) == IsTrustedBucket (Map, BucketOf (Map, Earlier->Value)));
}

BCACHE_STATUS
ResolveLeaf (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf)
{
  OVERLAY *Overlay = &Map->Scratch;
  UINT32 UsedBytes;
  UINTN Index;
  UINTN Kept = 0;
  RUN_LIST Ours;
  CONST RUN *Run;

  RETURN_IF_FAILED (LayLeafSets (Map, Leaf, Leaf->UsedBytes, &UsedBytes));
  if (UsedBytes != Leaf->UsedBytes) {
    return BcacheBadNode;
  }

  RETURN_IF_FAILED (LayJournal (Map, Leaf, Overlay));
  Ours = OurRuns (Map, Overlay);
  for (Index = 0; Index < Ours.Count; Index++) {
    Run = &Ours.Runs[Index];
    if (!IsLive (Map, Run)) {
      continue;
    }

    if ((Kept != 0) && Extends (Map, Run, &Overlay->Runs[Kept - 1])) {
      Overlay->Runs[Kept - 1].End = Run->End;
    } else {
      CopyRun (&Overlay->Runs[Kept++], Run);
    }
  }

  Overlay->Count = Kept;
  return BcacheOk;
}
