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
AddLeafSet (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf, IN CONST BCACHE_KEY_SET *Set)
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
AddLeafSets (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf, IN UINT32 Size, OUT UINT32 *UsedBytes)
{
  CONST BCACHE_KEY_SET *Set;
  NODE_READER Node;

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

    RETURN_IF_FAILED (AddLeafSet (Map, Leaf, Set));
    *UsedBytes = Node.Next;
  }
}

/** Lays the journal's part of the leaf's range over an overlay, and flattens it. **/
STATIC BCACHE_STATUS
AddJournalRuns (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf, IN OUT OVERLAY *Overlay)
{
  BATCH *Batch = &Map->Batch;
  CONST RUN_LIST *Replayed;
  RUN *Slice;
  UINTN Index;
  UINTN First;
  UINTN End;

  Batch->Count = 0;
  for (Index = 0; Index < Map->ReplayCount; Index++) {
    Replayed = &Map->Replay[Index];
    First = FindRun (Replayed, Leaf->Lower);
    End = FindRun (Replayed, Leaf->Upper);
    if ((End < Replayed->Count) && (Replayed->Runs[End].Start < Leaf->Upper)) {
      End++;
    }

    if (First < End) {
      RETURN_IF_FAILED (BatchReserve (Map, End - First));
      Slice = CopyMem (&Batch->Runs[Batch->Count], &Replayed->Runs[First], (End - First) * sizeof (RUN));
      TrimRunFront (Slice, Leaf->Lower);
      Slice[End - First - 1].End = MIN (Slice[End - First - 1].End, Leaf->Upper);
      Batch->Count += End - First;
    }

    if ((Batch->Count >= BATCH_RUNS) || (Index + 1 == Map->ReplayCount)) {
      RETURN_IF_FAILED (AddBatchToOverlay (Map, Overlay));
    }
  }

  return OverlayFlatten (Map, Overlay);
}

BCACHE_STATUS
VerifyLeaf (IN OUT BCACHE_MAP *Map, IN OUT LEAF *Leaf, IN UINT32 Size)
{
  BCACHE_STATUS Status = AddLeafSets (Map, Leaf, Size, &Leaf->UsedBytes);

  if ((Status != BcacheOk) && !CanSkip (Map, Status)) {
    return Status;
  }

  Leaf->Damaged = (Status != BcacheOk) || (Size == 0);

  //
  // Only keys that are not overwritten may raise generations. Linux keeps those within 128 generations
  // of their buckets, but forgets overwritten ones, whose generations can wrap round and look new.
  //
  RETURN_IF_FAILED (OverlayFlatten (Map, &Map->Scratch));
  OverlayClear (&Map->JournalPart);
  RETURN_IF_FAILED (AddJournalRuns (Map, Leaf, &Map->JournalPart));
  CountDirtySectors (Map, Leaf);
  return BcacheOk;
}

STATIC BOOLEAN
IsLive (IN CONST BCACHE_MAP *Map, IN CONST RUN *Run)
{
  if ((Run->Value & RUN_MAPPED) == 0) {
    return FALSE;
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

  RETURN_IF_FAILED (AddLeafSets (Map, Leaf, Leaf->UsedBytes, &UsedBytes));
  if (UsedBytes != Leaf->UsedBytes) {
    return BcacheBadNode;
  }

  RETURN_IF_FAILED (AddJournalRuns (Map, Leaf, Overlay));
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
