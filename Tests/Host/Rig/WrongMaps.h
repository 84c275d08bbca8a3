/** @file
  Maps that leave out one step of reconstruction, and so give wrong data. They prove that an image needs that step.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef WRONG_MAPS_H_
#define WRONG_MAPS_H_

#include "../../../TierCachePkg/Library/BcacheLib/Internal.h"

#include <Library/VolumeLib.h>

typedef enum {
  WithoutReplay,
  WithoutGenerations
} OMISSION;

/** Loads every mapped run of a leaf, stale or not. The leaf cache does not know of it, and so never evicts it. **/
STATIC inline BCACHE_STATUS
LoadWithStaleRuns (BCACHE_MAP *Map, LEAF *Leaf)
{
  OVERLAY *All = &Map->Scratch;
  RUN_LIST Ours;

  // This leaves the leaf's runs in Scratch, and the journal's in JournalPart.
  RETURN_IF_FAILED (VerifyLeaf (Map, Leaf, Leaf->UsedBytes));
  RETURN_IF_FAILED (OverlayReserve (Map, All, Map->JournalPart.Count));
  for (UINTN Index = 0; Index < Map->JournalPart.Count; Index++) {
    All->Runs[All->Count++] = Map->JournalPart.Runs[Index];
  }
  RETURN_IF_FAILED (OverlayFlatten (Map, All));
  Ours = OurRuns (Map, All);
  All->Count = 0;
  for (UINTN Index = 0; Index < Ours.Count; Index++) {
    if ((Ours.Runs[Index].Value & RUN_MAPPED) != 0) {
      All->Runs[All->Count++] = Ours.Runs[Index];
    }
  }
  RETURN_IF_FAILED (OverlayKeep (Map, All, &Leaf->Live));
  Leaf->Resident = TRUE;
  return BcacheOk;
}

/** The map refuses writes. Unless it is NULL it needs CloseWrongMap(), also after a failure. **/
STATIC inline BCACHE_STATUS
OpenWrongMap (CONST VOLUME *Volume, OMISSION Omission, BCACHE_MAP **Result)
{
  BCACHE_FIGURES Figures;
  BCACHE_MAP *Map;

  RETURN_IF_FAILED (
    BcacheOpenMap (Volume->Host, Volume->Cache, Volume->Backing, BCACHE_OPEN_SALVAGE, &Figures, Result));
  Map = *Result;
  while ((Omission == WithoutReplay) && (Map->ReplayCount > 0)) {
    MapFree (Map, Map->Replay[--Map->ReplayCount].Runs);
  }
  for (UINTN Index = 0; (Omission == WithoutGenerations) && (Index < Map->LeafCount); Index++) {
    RETURN_IF_FAILED (LoadWithStaleRuns (Map, &Map->Leaves[Index]));
  }
  return BcacheOk;
}

STATIC inline VOID
CloseWrongMap (BCACHE_MAP *Map)
{
  if (Map != NULL) {
    EvictAllLeaves (Map);
    for (UINTN Index = 0; Index < Map->LeafCount; Index++) {
      if (Map->Leaves[Index].Resident) {
        MapFree (Map, Map->Leaves[Index].Live.Runs);
      }
    }
    BcacheCloseMap (Map);
  }
}

#endif
