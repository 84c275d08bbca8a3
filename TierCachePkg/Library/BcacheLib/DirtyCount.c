/** @file
  Applies a leaf's pointers to their buckets, and counts its dirty sectors.

  They are counted by bucket, because a pointer in a later leaf may still turn a whole bucket stale.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Key.h"

/** Returns how many of a run's sectors the newer runs in Cover hide. Drops those that no later run can meet. **/
STATIC UINT64
CoveredSectors (IN OUT RUN_LIST *Cover, IN CONST RUN *Run)
{
  CONST RUN *Over;
  UINT64 Sectors = 0;

  for (; Cover->Count != 0; Cover->Count--, Cover->Runs++) {
    Over = Cover->Runs;
    if ((Over->End > Run->Start) && (Over->Start < Run->End)) {
      Sectors += MIN (Over->End, Run->End) - MAX (Over->Start, Run->Start);
    }

    if (Over->End > Run->End) {
      break;
    }
  }

  return Sectors;
}

/** Without a branch on the dirty flag, which cannot be predicted. Returns 0 unless it has counted something. **/
HOT UINT32
CountIfDirty (IN OUT UINT32 *Bucket, IN UINT64 Value, IN UINT64 Sectors)
{
  UINT32 Dirty = (UINT32)(Sectors * (Value / RUN_DIRTY));

  *Bucket = (*Bucket | BUCKET_DATA) + (Dirty << BUCKET_DIRTY_SHIFT);
  return Dirty;
}

/** Applies the runs' pointers, and counts what the cover leaves of them. Returns 0 unless some of that is dirty. **/
OWN_REGISTERS UINT32
CountLeafRuns (IN OUT BCACHE_MAP *Map, IN RUN_LIST Runs, IN RUN_LIST Cover)
{
  CONST RUN *Run = Runs.Runs;
  UINT32 *Buckets = Map->Buckets;
  UINT32 Shift = Map->BucketShift;
  UINT64 Uncovered = 0;
  UINT64 Sectors;
  UINT32 *Bucket;
  UINT32 Any = 0;
  UINTN Left;

  for (Left = Runs.Count; Left > 0; Left--, Run++) {
    if ((Run->Value & RUN_MAPPED) == 0) {
      continue;
    }

    Bucket = &Buckets[BCACHE_POINTER_SECTOR (Run->Value) >> Shift];
    if (!HasGeneration (*Bucket, Run->Value) && !RaiseGeneration (Map, Run->Value)) {
      Map->Figures.StalePointers++;
      continue;
    }

    Sectors = Run->End - Run->Start;
    if (Run->End > Uncovered) {
      Sectors -= CoveredSectors (&Cover, Run);
      Uncovered = (Cover.Count != 0) ? Cover.Runs->Start : MAX_UINT64;
    }

    Any |= CountIfDirty (Bucket, Run->Value, Sectors);
  }

  return Any;
}

/** The journal's pointers have been applied already. **/
STATIC UINT32
CountJournalRuns (IN OUT BCACHE_MAP *Map, IN RUN_LIST Runs)
{
  CONST RUN *Run = Runs.Runs;
  UINT32 Any = 0;
  UINTN Left;

  for (Left = Runs.Count; Left > 0; Left--, Run++) {
    if (((Run->Value & RUN_MAPPED) != 0) && IsCurrent (Map, Run->Value)) {
      Any |= CountIfDirty (&Map->Buckets[BucketOf (Map, Run->Value)], Run->Value, Run->End - Run->Start);
    }
  }

  return Any;
}

STATIC BOOLEAN
EndsPastBacking (IN CONST BCACHE_MAP *Map, IN RUN_LIST Runs)
{
  return (Runs.Count != 0) && (Runs.Runs[Runs.Count - 1].End > BackingEnd (Map));
}

VOID
CountDirtySectors (IN OUT BCACHE_MAP *Map, IN OUT LEAF *Leaf)
{
  CONST OVERLAY *Showing = &Map->Scratch;
  RUN_LIST Ours = OurRuns (Map, Showing);
  RUN_LIST Journal = OurRuns (Map, &Map->JournalPart);
  UINTN Index = 0;
  UINT32 Any = 0;

  while (Index < Showing->Count) {
    if (&Showing->Runs[Index] == Ours.Runs) {
      Any = CountLeafRuns (Map, Ours, Journal);
      Index += Ours.Count;
    } else {
      ApplyDataRun (Map, &Showing->Runs[Index++]);
    }
  }

  Leaf->MayBeDirty = (Any | CountJournalRuns (Map, Journal)) != 0;
  if (Leaf->MayBeDirty && (EndsPastBacking (Map, Ours) || EndsPastBacking (Map, Journal))) {
    Map->MayBeDirtyPastEnd = TRUE;
  }
}
