/** @file
  Reconstructs a map from a cache's metadata, and frees it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

STATIC BCACHE_STATUS
CheckPair (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Backing)
{
  RETURN_IF_FAILED (Backing->Status);
  RETURN_IF_FAILED (Cache->Status);
  if ((Cache->Role != BcacheRoleCache) || (Backing->Role != BcacheRoleBacking)) {
    return BcacheBadRequest;
  }

  if (CompareMem (Cache->SetUuid, Backing->SetUuid, BCACHE_UUID_SIZE) != 0) {
    return BcacheCacheAbsent;
  }

  if (!Cache->Initialised) {
    return BcacheNeverRun;
  }

  return (Backing->BlockSize < Cache->BlockSize) ? BcacheBadBlockSize : BcacheOk;
}

/** A backing does not record its size, so dirty data past its end is the only sign that it was cut short. **/
STATIC BCACHE_STATUS
CheckBackingEnd (IN OUT BCACHE_MAP *Map)
{
  UINTN Leaf;
  UINTN Index;
  CONST RUN *Run;

  for (Leaf = Map->LeafCount; (Leaf > 0) && (Map->Leaves[Leaf - 1].Upper > BackingEnd (Map)); Leaf--) {
    ReportProgress (Map, BcacheTaskTree, Map->LeafCount - Leaf, Map->LeafCount);
    RETURN_IF_FAILED (ResolveLeaf (Map, &Map->Leaves[Leaf - 1]));
    for (Index = 0; Index < Map->Scratch.Count; Index++) {
      Run = &Map->Scratch.Runs[Index];
      if (((Run->Value & RUN_DIRTY) != 0) && (Run->End > BackingEnd (Map))) {
        return BcacheDirtyPastEnd;
      }
    }
  }

  return BcacheOk;
}

BCACHE_STATUS
NewMap (IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, OUT BCACHE_MAP **Result)
{
  BCACHE_MAP *Map = Host->Allocate (Host, sizeof (*Map));

  if (Map == NULL) {
    return BcacheOutOfMemory;
  }

  ZeroMem (Map, sizeof (*Map));
  Map->Host = Host;
  Map->Cache = Cache;
  Map->Memory = sizeof (*Map);
  CopyMem (&Map->Salt, Map->Cache->SetUuid, sizeof (Map->Salt));
  while ((1U << Map->BucketShift) < Map->Cache->BucketSectors) {
    Map->BucketShift++;
  }

  Map->Usable.BucketSectors = Map->Cache->BucketSectors;
  Map->Usable.First = (UINT64)Map->Cache->FirstBucket << Map->BucketShift;
  Map->Usable.Count = ((UINT64)Map->Cache->BucketCount << Map->BucketShift) - Map->Usable.First;
  *Result = Map;
  return BcacheOk;
}

STATIC BCACHE_STATUS
Reconstruct (IN OUT BCACHE_MAP *Map)
{
  BCACHE_JOURNAL_ENTRY Head;

  if (Map->Cache->ObsoleteLayout) {
    NoteDoubt (Map, BcacheObsoleteLayout);
  }

  RETURN_IF_FAILED (LoadJournal (Map, &Head));
  RETURN_IF_FAILED (VerifyTree (Map, Head.RootKey, Head.RootLevel));
  SumUpBuckets (Map);
  return (Map->MayBeDirtyPastEnd && !IsSalvaging (Map)) ? CheckBackingEnd (Map) : BcacheOk;
}

BCACHE_STATUS
BcacheOpenMap (
  IN BCACHE_HOST *Host,
  IN CONST BCACHE_MEMBER *Cache,
  IN CONST BCACHE_MEMBER *Backing,
  IN UINT32 Flags,
  OUT BCACHE_FIGURES *Figures,
  OUT BCACHE_MAP **Map)
{
  BCACHE_MAP *New;
  BCACHE_STATUS Status;

  *Map = NULL;
  ZeroMem (Figures, sizeof (*Figures));
  Status = CheckPair (Cache, Backing);

  // What is left of a truncated cache is still worth salvaging.
  if (
    (Status == BcacheTruncated) && ((Flags & BCACHE_OPEN_SALVAGE) != 0) && (Backing->Status == BcacheOk) &&
    Cache->Initialised) {
    Status = BcacheOk;
  }

  RETURN_IF_FAILED (Status);
  RETURN_IF_FAILED (NewMap (Host, Cache, &New));
  New->Backing = Backing;
  New->Flags = Flags;
  Status = Reconstruct (New);
  CopyMem (Figures, &New->Figures, sizeof (*Figures));
  if (Status == BcacheOk) {
    *Map = New;
  } else {
    BcacheCloseMap (New);
  }

  return Status;
}

VOID
BcacheCloseMap (IN BCACHE_MAP *Map OPTIONAL)
{
  UINTN Index;

  if (Map == NULL) {
    return;
  }

  EvictAllLeaves (Map);
  for (Index = 0; Index < Map->ReplayCount; Index++) {
    MapFree (Map, Map->Replay[Index].Runs);
  }

  MapFree (Map, Map->Replay);
  MapFree (Map, Map->Leaves);
  MapFree (Map, Map->Buckets);
  MapFree (Map, Map->NodeBuffer);
  OverlayFree (Map, &Map->Scratch);
  OverlayFree (Map, &Map->JournalPart);
  MapFree (Map, Map->Batch.Runs);
  MapFree (Map, Map->Batch.SortKeys);
  ASSERT (Map->Memory == sizeof (*Map));
  Map->Host->Free (Map->Host, Map);
}
