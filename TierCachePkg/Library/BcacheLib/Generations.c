/** @file
  Loads the generation buckets, and keeps each bucket's state while pointers are applied.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Key.h"

#define MAX_STALENESS 128

BOOLEAN
ClaimBucket (IN OUT BCACHE_MAP *Map, IN UINT64 Bucket)
{
  if (!IsUsableBucket (Map, Bucket) || ((Map->Buckets[Bucket] & BUCKET_METADATA) != 0)) {
    return FALSE;
  }

  Map->Buckets[Bucket] |= BUCKET_METADATA;
  return TRUE;
}

BOOLEAN
RaiseGeneration (IN OUT BCACHE_MAP *Map, IN UINT64 Pointer)
{
  UINT32 *Bucket = &Map->Buckets[BucketOf (Map, Pointer)];
  UINT8 Generation = BCACHE_POINTER_GENERATION (Pointer);

  if ((*Bucket & BUCKET_GUESS_AHEAD) == 0) {
    if ((UINT8)(*Bucket - Generation) <= MAX_STALENESS) {
      return FALSE;
    }

    if ((*Bucket & BUCKET_METADATA) != 0) {
      NoteDoubt (Map, BcacheExtentInMetadata);
    }
  }

  // What was counted for the bucket has just gone stale.
  *Bucket = (*Bucket & BUCKET_METADATA) | Generation;
  return TRUE;
}

STATIC VOID
TakeGenerations (IN OUT UINT32 *Buckets, IN CONST UINT8 *Records, IN UINTN Count)
{
  UINTN Index;

  for (Index = 0; Index < Count; Index++) {
    Buckets[Index] |= Records[(Index * BCACHE_GENERATION_RECORD_SIZE) + BCACHE_GENERATION_RECORD_SIZE - 1];
  }
}

STATIC BCACHE_STATUS
FollowChain (IN OUT BCACHE_MAP *Map, IN UINT64 Bucket, IN BCACHE_GENERATION_LINK *Link, IN UINTN LinkSize)
{
  UINTN Count;

  while (Map->KnownGenerations < Map->Cache->BucketCount) {
    ReportProgress (Map, BcacheTaskGenerations, Map->KnownGenerations, Map->Cache->BucketCount);
    if (!ClaimBucket (Map, Bucket)) {
      return BcacheBadGenerations;
    }

    RETURN_IF_FAILED (ReadMetadata (Map, (Bucket << Map->BucketShift) * BCACHE_SECTOR_SIZE, LinkSize, Link));
    if ((Link->Magic != (Map->Salt ^ BCACHE_GENERATION_MAGIC)) || !ChecksumHolds (MAX_UINT64, Link, LinkSize)) {
      return BcacheBadGenerations;
    }

    Count = (LinkSize - sizeof (*Link)) / BCACHE_GENERATION_RECORD_SIZE;
    Count = MIN (Count, Map->Cache->BucketCount - Map->KnownGenerations);
    TakeGenerations (&Map->Buckets[Map->KnownGenerations], (CONST UINT8 *)(Link + 1), Count);
    Map->KnownGenerations += (UINT32)Count;
    Bucket = Link->NextBucket;
  }

  return BcacheOk;
}

BCACHE_STATUS
LoadGenerations (IN OUT BCACHE_MAP *Map, IN UINT64 FirstLink)
{
  CONST BCACHE_MEMBER *Cache = Map->Cache;
  UINTN LinkSize = MIN ((UINTN)Cache->BucketSectors * BCACHE_SECTOR_SIZE, BCACHE_MAX_METADATA_BUCKET);
  BCACHE_STATUS Status;
  UINT32 Index;

  RETURN_IF_FAILED (MapAllocate (Map, Cache->BucketCount, sizeof (UINT32), (VOID *)&Map->Buckets));
  RETURN_IF_FAILED (MapGrow (Map, LinkSize, 1, (VOID *)&Map->NodeBuffer, &Map->NodeBufferCapacity));
  ZeroMem (Map->Buckets, Cache->BucketCount * sizeof (UINT32));
  for (Index = 0; Index < Cache->JournalBucketCount; Index++) {
    Map->Buckets[Cache->FirstBucket + Index] = BUCKET_METADATA;
  }

  Status = FollowChain (Map, FirstLink, (BCACHE_GENERATION_LINK *)Map->NodeBuffer, LinkSize);
  if (!CanSkip (Map, Status)) {
    return Status;
  }

  for (Index = Map->KnownGenerations; Index < Cache->BucketCount; Index++) {
    Map->Buckets[Index] |= BUCKET_GUESS_AHEAD;
  }

  return BcacheOk;
}

VOID
SumUpBuckets (IN OUT BCACHE_MAP *Map)
{
  CONST UINT32 *Bucket = Map->Buckets;
  CONST UINT32 *End = Bucket + Map->Cache->BucketCount;
  UINT64 DirtySectors = 0;
  UINT32 Both = 0;

  for (; Bucket < End; Bucket++) {
    DirtySectors += *Bucket >> BUCKET_DIRTY_SHIFT;
    Both |= *Bucket & (*Bucket * (BUCKET_DATA / BUCKET_METADATA));
  }

  if ((Both & BUCKET_DATA) != 0) {
    NoteDoubt (Map, BcacheExtentInMetadata);
  }

  Map->Figures.DirtyBytes = DirtySectors * BCACHE_SECTOR_SIZE;
}
