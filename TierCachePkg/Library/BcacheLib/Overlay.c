/** @file
  Lays newer runs over older ones. Key sets, inner nodes and the journal all resolve this way.

  Layers of similar length are merged first, so the work is O(n log n) whatever the disk holds.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

BCACHE_STATUS
OverlayReserve (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay, IN UINTN MoreRuns)
{
  return MapGrow (Map, Overlay->Count + MoreRuns, sizeof (RUN), (VOID *)&Overlay->Runs, &Overlay->Capacity);
}

/** Returns where a layer starts; the one after the last closed layer is the open one. **/
STATIC UINTN
LayerStart (IN CONST OVERLAY *Overlay, IN UINTN Layer)
{
  return (Layer == 0) ? 0 : Overlay->LayerEnd[Layer - 1];
}

/** Merges the older runs, from Old up to New, with the newer, from New up to End. Returns the output's end. **/
STATIC RUN *
MergeRuns (OUT RUN *Out, IN OUT RUN *Old, IN CONST RUN *New, IN CONST RUN *End)
{
  CONST RUN *OldEnd = New;

  for (; New < End; New++) {
    while ((Old < OldEnd) && (Old->End <= New->Start)) {
      *Out++ = *Old++;
    }

    if ((Old < OldEnd) && (Old->Start < New->End)) {
      if (Old->Start < New->Start) {
        *Out = *Old;
        Out->End = New->Start;
        Out++;
      }

      while ((Old < OldEnd) && (Old->End <= New->End)) {
        Old++;
      }

      if (Old < OldEnd) {
        TrimRunFront (Old, New->End);
      }
    }

    *Out++ = *New;
  }

  while (Old < OldEnd) {
    *Out++ = *Old++;
  }

  return Out;
}

STATIC BCACHE_STATUS
MergeTopLayers (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay)
{
  UINTN Older = LayerStart (Overlay, Overlay->Layers - 2);
  UINTN Newer = LayerStart (Overlay, Overlay->Layers - 1);
  // A newer run adds itself and at most one split, so with this gap the output never overtakes the input.
  UINTN Gap = 2 * (Overlay->Count - Newer);
  RUN *Runs;

  if (Overlay->Runs[Newer - 1].End > Overlay->Runs[Newer].Start) {
    RETURN_IF_FAILED (OverlayReserve (Map, Overlay, Gap));
    Runs = Overlay->Runs;
    CopyMem (&Runs[Older + Gap], &Runs[Older], (Overlay->Count - Older) * sizeof (RUN));
    Overlay->Count =
      (UINTN)(MergeRuns (&Runs[Older], &Runs[Older + Gap], &Runs[Newer + Gap], &Runs[Overlay->Count + Gap]) - Runs);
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
