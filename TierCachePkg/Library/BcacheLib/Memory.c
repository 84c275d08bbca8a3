/** @file
  Allocation within a map's memory limit.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

BCACHE_STATUS
MapAllocate (IN OUT BCACHE_MAP *Map, IN UINTN Count, IN UINTN ItemSize, OUT VOID *Array)
{
  UINT64 Size;
  UINT64 *Block;

  if (Count > BCACHE_LIMIT_MEMORY / ItemSize) {
    return BcachePastLimit;
  }

  // A leading word remembers the size for MapFree().
  Size = sizeof (UINT64) + ((UINT64)Count * ItemSize);
  if (Map->Memory + Size > BCACHE_LIMIT_MEMORY) {
    return BcachePastLimit;
  }

  Block = Map->Host->Allocate (Map->Host, (UINTN)Size);
  if (Block == NULL) {
    return BcacheOutOfMemory;
  }

  *Block++ = Size;
  Map->Memory += Size;
  Map->Figures.PeakMemory = MAX (Map->Figures.PeakMemory, Map->Memory);
  CopyMem (Array, (VOID *)&Block, sizeof (VOID *));
  return BcacheOk;
}

VOID
MapFree (IN OUT BCACHE_MAP *Map, IN VOID *Array OPTIONAL)
{
  UINT64 *Block;

  if (Array != NULL) {
    Block = (UINT64 *)Array - 1;
    ASSERT (*Block <= Map->Memory);
    Map->Memory -= *Block;
    Map->Host->Free (Map->Host, Block);
  }
}

BCACHE_STATUS
MapGrow (IN OUT BCACHE_MAP *Map, IN UINTN Needed, IN UINTN ItemSize, IN OUT VOID *Array, IN OUT UINTN *Capacity)
{
  VOID *Old;
  VOID *New;
  UINTN Count;

  if (Needed <= *Capacity) {
    return BcacheOk;
  }

  Count = MAX (Needed, *Capacity + (*Capacity / 2));
  RETURN_IF_FAILED (MapAllocate (Map, Count, ItemSize, (VOID *)&New));
  CopyMem ((VOID *)&Old, Array, sizeof (VOID *));
  CopyMem (New, Old, *Capacity * ItemSize);
  MapFree (Map, Old);
  CopyMem (Array, (VOID *)&New, sizeof (VOID *));
  *Capacity = Count;
  return BcacheOk;
}
