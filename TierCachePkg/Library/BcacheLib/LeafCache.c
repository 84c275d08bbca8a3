/** @file
  Keeps the most recently used leaves resolved in memory.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

#define RESIDENT_RUNS (8 * (UINTN)SIZE_1MB / sizeof (RUN))

STATIC VOID
EvictOldestLeaf (IN OUT BCACHE_MAP *Map)
{
  UINTN Oldest = 0;
  UINTN Index;
  LEAF *Leaf;

  for (Index = 1; Index < Map->ResidentCount; Index++) {
    if (Map->Resident[Index]->LastUse < Map->Resident[Oldest]->LastUse) {
      Oldest = Index;
    }
  }

  Leaf = Map->Resident[Oldest];
  Map->Resident[Oldest] = Map->Resident[--Map->ResidentCount];
  Map->ResidentRuns -= Leaf->Live.Count;
  MapFree (Map, Leaf->Live.Runs);
  Leaf->Resident = FALSE;
}

VOID
EvictAllLeaves (IN OUT BCACHE_MAP *Map)
{
  while (Map->ResidentCount > 0) {
    EvictOldestLeaf (Map);
  }
}

BCACHE_STATUS
MakeResident (IN OUT BCACHE_MAP *Map, IN OUT LEAF *Leaf)
{
  Leaf->LastUse = ++Map->Clock;
  if (Leaf->Resident) {
    return BcacheOk;
  }

  RETURN_IF_FAILED (ResolveLeaf (Map, Leaf));
  while ((Map->ResidentCount == RESIDENT_LEAVES) ||
         ((Map->ResidentCount > 0) && (Map->ResidentRuns + Map->Scratch.Count > RESIDENT_RUNS))) {
    EvictOldestLeaf (Map);
  }

  RETURN_IF_FAILED (OverlayKeep (Map, &Map->Scratch, &Leaf->Live));
  Leaf->Resident = TRUE;
  Map->Resident[Map->ResidentCount++] = Leaf;
  Map->ResidentRuns += Leaf->Live.Count;
  return BcacheOk;
}
