/** @file
  Adds a batch of unsorted runs, such as the journal's, to an overlay.

  Merging would take a pass for each doubling of their number. A radix sort takes about three, and finds the runs
  that touch no other: their age does not matter, so together they are one layer. Only the rest are merged.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

// A sort key is a run's first sector above its index in the batch.
#define INDEX_BITS (64 - POSITION_SECTOR_BITS)
#define INDEX_MASK ((1U << INDEX_BITS) - 1)

STATIC_ASSERT (4 * BATCH_RUNS <= INDEX_MASK, "A sort key must hold any index");

#define DIGIT_BITS 11
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)

BCACHE_STATUS
BatchReserve (IN OUT BCACHE_MAP *Map, IN UINTN MoreRuns)
{
  return MapGrow (Map, Map->Batch.Count + MoreRuns, sizeof (RUN), (VOID *)&Map->Batch.Runs, &Map->Batch.Capacity);
}

STATIC VOID
SortByDigit (OUT UINT64 *Target, IN CONST UINT64 *Source, IN UINTN Count, IN UINTN Shift)
{
  UINT32 Places[DIGIT_MASK + 1];
  UINT32 Sum = 0;
  UINTN Index;

  ZeroMem (Places, sizeof (Places));
  for (Index = 0; Index < Count; Index++) {
    Places[(Source[Index] >> Shift) & DIGIT_MASK]++;
  }

  for (Index = 0; Index <= DIGIT_MASK; Index++) {
    Sum += Places[Index];
    Places[Index] = Sum;
  }

  while (Count-- > 0) {
    Target[--Places[(Source[Count] >> Shift) & DIGIT_MASK]] = Source[Count];
  }
}

/** Returns the sort keys of a batch that is not empty, in ascending order. **/
STATIC CONST UINT64 *
SortBatch (IN CONST BATCH *Batch)
{
  CONST UINTN Count = Batch->Count;
  UINT64 *SortKeys = Batch->SortKeys;
  UINT64 *Spare = SortKeys + Count;
  UINT64 *Sorted;
  UINT64 Previous = 0;
  UINT64 Varying = 0;
  BOOLEAN Ascending = TRUE;
  UINTN Index;
  UINTN Shift;

  for (Index = 0; Index < Count; Index++) {
    SortKeys[Index] = (Batch->Runs[Index].Start << INDEX_BITS) | Index;
    Varying |= SortKeys[Index] ^ SortKeys[0];
    Ascending &= SortKeys[Index] >= Previous;
    Previous = SortKeys[Index];
  }

  for (Shift = INDEX_BITS; !Ascending && (Shift < 64) && ((Varying >> Shift) != 0); Shift += DIGIT_BITS) {
    Sorted = Spare;
    SortByDigit (Sorted, SortKeys, Count, Shift);
    Spare = SortKeys;
    SortKeys = Sorted;
  }

  return SortKeys;
}

/** Moves the runs that touch no other to the overlay's open layer, and sets their End in the batch to 0. **/
STATIC VOID
MoveLoneRuns (IN OUT BATCH *Batch, IN OUT OVERLAY *Overlay)
{
  CONST UINT64 *SortKey = SortBatch (Batch);
  CONST UINT64 *Last = SortKey + Batch->Count - 1;
  RUN *Out = &Overlay->Runs[Overlay->Count];
  RUN *Run;
  UINT64 Reach = 0;
  BOOLEAN Lone;

  for (; SortKey <= Last; SortKey++) {
    Run = &Batch->Runs[*SortKey & INDEX_MASK];
    Lone = (Reach <= Run->Start) && ((SortKey == Last) || (Run->End <= Batch->Runs[SortKey[1] & INDEX_MASK].Start));
    Reach = MAX (Reach, Run->End);
    if (Lone) {
      CopyRun (Out++, Run);
      Run->End = 0;
    }
  }

  Overlay->Count = (UINTN)(Out - Overlay->Runs);
}

BCACHE_STATUS
AddBatchToOverlay (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay)
{
  BATCH *Batch = &Map->Batch;
  UINT64 Reach = MAX_UINT64;
  CONST RUN *Run;
  CONST RUN *End;

  if (Batch->Count == 0) {
    return BcacheOk;
  }

  ASSERT (Batch->Count <= INDEX_MASK);
  RETURN_IF_FAILED (
    MapGrow (Map, 2 * Batch->Count, sizeof (UINT64), (VOID *)&Batch->SortKeys, &Batch->SortKeyCapacity));
  RETURN_IF_FAILED (OverlayReserve (Map, Overlay, Batch->Count));
  MoveLoneRuns (Batch, Overlay);
  for (Run = Batch->Runs, End = Run + Batch->Count; Run < End; Run++) {
    if (Run->End != 0) {
      if (Run->Start < Reach) {
        RETURN_IF_FAILED (OverlayCloseLayer (Map, Overlay));
      }

      RETURN_IF_FAILED (OverlayReserve (Map, Overlay, 1));
      CopyRun (&Overlay->Runs[Overlay->Count++], Run);
      Reach = Run->End;
    }
  }

  Batch->Count = 0;
  return OverlayCloseLayer (Map, Overlay);
}
