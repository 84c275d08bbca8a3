/** @file
  Lays newer runs over older ones. Key sets, inner nodes and the journal all resolve this way.

  Layers of similar length are merged first, so the work is O(n log n) whatever the disk holds.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

#define STRIDE 16

BCACHE_STATUS
OverlayReserve (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay, IN UINTN MoreRuns)
{
  return MapGrow (Map, Overlay->Count + MoreRuns, sizeof (RUN), (VOID *)&Overlay->Runs, &Overlay->Capacity);
}

VOID
OverlayFree (IN OUT BCACHE_MAP *Map, IN OVERLAY *Overlay)
{
  MapFree (Map, Overlay->Runs);
  MapFree (Map, Overlay->Spare);
}

/** Returns where a layer starts; the one after the last closed layer is the open one. **/
STATIC UINTN
LayerStart (IN CONST OVERLAY *Overlay, IN UINTN Layer)
{
  return (Layer == 0) ? 0 : Overlay->LayerEnd[Layer - 1];
}

/**
  Merges the older runs, from Old up to New, with the newer, from New up to End, and returns the output's end.
  A newer run adds itself and at most one split.
**/
OWN_REGISTERS RUN *
MergeRuns (OUT RUN *Out, IN OUT RUN *Old, IN CONST RUN *New, IN CONST RUN *End)
{
  CONST RUN *OldEnd = New;
  CONST RUN *Next;
  UINTN Steps;
  UINT64 OldFirst;

  while ((Old < OldEnd) && (New < End)) {
    // A few keys over many is the usual case.
    Steps = MIN ((UINTN)(OldEnd - Old), STRIDE);
    if (Old[Steps - 1].End <= New->Start) {
      do {
        CopyRun (Out++, Old++);
      } while (--Steps > 0);

      continue;
    }

    // Which comes first cannot be predicted, so it is computed, as a mask, and not branched on.
    Steps = MIN (Steps, (UINTN)(End - New));
    do {
      OldFirst = 0 - (UINT64)(Old->End <= New->Start);
      if ((New->End & ~OldFirst) > Old->Start) {
        break;
      }

      Next = (CONST RUN *)((CONST UINT8 *)New - ((UINTN)((CONST UINT8 *)New - (UINT8 *)Old) & OldFirst));
      Old = (RUN *)((UINT8 *)Old + (sizeof (RUN) & OldFirst));
      New = (CONST RUN *)((CONST UINT8 *)(New + 1) - (sizeof (RUN) & OldFirst));
      CopyRun (Out++, Next);
    } while (--Steps > 0);

    if (Steps == 0) {
      continue;
    }

    if (Old->Start < New->Start) {
      CopyRun (Out, Old);
      Out++->End = New->Start;
    }

    if (Old->End <= New->End) {
      Old++;
    } else {
      TrimRunFront (Old, New->End);
    }
  }

  Next = (Old < OldEnd) ? Old : New;
  End = (Old < OldEnd) ? OldEnd : End;
  while (Next < End) {
    CopyRun (Out++, Next++);
  }

  return Out;
}

STATIC BCACHE_STATUS
MergeTopLayers (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay)
{
  UINTN Older = LayerStart (Overlay, Overlay->Layers - 2);
  UINTN Newer = LayerStart (Overlay, Overlay->Layers - 1);
  UINTN Room = (Newer - Older) + (2 * (Overlay->Count - Newer));
  RUN *Runs = Overlay->Runs;
  UINTN Merged;

  if (Runs[Newer - 1].End > Runs[Newer].Start) {
    RETURN_IF_FAILED (MapGrow (Map, Room, sizeof (RUN), (VOID *)&Overlay->Spare, &Overlay->SpareCapacity));
    Merged = (UINTN)(MergeRuns (Overlay->Spare, &Runs[Older], &Runs[Newer], &Runs[Overlay->Count]) - Overlay->Spare);
    if (Older == 0) {
      // The output is the whole overlay, so the arrays change places.
      Room = Overlay->SpareCapacity;
      Overlay->Runs = Overlay->Spare;
      Overlay->Spare = Runs;
      Overlay->SpareCapacity = Overlay->Capacity;
      Overlay->Capacity = Room;
    } else {
      RETURN_IF_FAILED (OverlayReserve (Map, Overlay, Overlay->Count - Newer));
      CopyMem (&Overlay->Runs[Older], Overlay->Spare, Merged * sizeof (RUN));
    }

    Overlay->Count = Older + Merged;
  }

  Overlay->Layers--;
  Overlay->LayerEnd[Overlay->Layers - 1] = Overlay->Count;
  return BcacheOk;
}

BCACHE_STATUS
OverlayCloseLayer (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay)
{
  UINTN Newer;

  if (Overlay->Count == LayerStart (Overlay, Overlay->Layers)) {
    return BcacheOk;
  }

  ASSERT ((Overlay->Layers < OVERLAY_MAX_LAYERS) && (Overlay->Count <= Overlay->Capacity));
  Overlay->LayerEnd[Overlay->Layers++] = Overlay->Count;
  while (Overlay->Layers > 1) {
    Newer = LayerStart (Overlay, Overlay->Layers - 1);
    if (Newer - LayerStart (Overlay, Overlay->Layers - 2) > 2 * (Overlay->Count - Newer)) {
      break;
    }

    RETURN_IF_FAILED (MergeTopLayers (Map, Overlay));
  }

  return BcacheOk;
}

BCACHE_STATUS
OverlayFlatten (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay)
{
  RETURN_IF_FAILED (OverlayCloseLayer (Map, Overlay));
  while (Overlay->Layers > 1) {
    RETURN_IF_FAILED (MergeTopLayers (Map, Overlay));
  }

  return BcacheOk;
}

BCACHE_STATUS
OverlayKeep (IN OUT BCACHE_MAP *Map, IN CONST OVERLAY *Overlay, OUT RUN_LIST *List)
{
  RETURN_IF_FAILED (MapAllocate (Map, Overlay->Count, sizeof (RUN), (VOID *)&List->Runs));
  CopyMem (List->Runs, Overlay->Runs, Overlay->Count * sizeof (RUN));
  List->Count = Overlay->Count;
  return BcacheOk;
}

UINTN
FindRun (IN CONST RUN_LIST *List, IN UINT64 Position)
{
  UINTN Low = 0;
  UINTN High = List->Count;
  UINTN Middle;

  while (Low < High) {
    Middle = Low + ((High - Low) / 2);
    if (List->Runs[Middle].End > Position) {
      High = Middle;
    } else {
      Low = Middle + 1;
    }
  }

  return Low;
}

RUN_LIST
OurRuns (IN CONST BCACHE_MAP *Map, IN CONST OVERLAY *Overlay)
{
  RUN_LIST List = { Overlay->Runs, Overlay->Count };
  UINTN First = FindRun (&List, Map->Origin);

  List.Count = FindRun (&List, POSITION (Map->Figures.Inode, POSITION_MAX_SECTOR)) - First;
  List.Runs = (List.Count != 0) ? &List.Runs[First] : NULL;
  return List;
}
