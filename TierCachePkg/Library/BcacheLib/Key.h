/** @file
  Checks and decodes keys and pointers. Inline, because assembly does this for every key.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BCACHE_KEY_H_
#define BCACHE_KEY_H_

#include "Internal.h"

HOT UINT64
BucketOf (IN CONST BCACHE_MAP *Map, IN UINT64 Pointer)
{
  return BCACHE_POINTER_SECTOR (Pointer) >> Map->BucketShift;
}

STATIC inline UINT64
CacheOffsetOf (IN UINT64 Pointer)
{
  return BCACHE_POINTER_SECTOR (Pointer) * BCACHE_SECTOR_SIZE;
}

HOT BOOLEAN
IsUsableBucket (IN CONST BCACHE_MAP *Map, IN UINT64 Bucket)
{
  return (Bucket >= Map->Cache->FirstBucket) && (Bucket < Map->Cache->BucketCount);
}

/** A bucket is suspect as a home for data if it holds metadata, or if salvage had to guess its generation. **/
STATIC inline BOOLEAN
IsTrustedBucket (IN CONST BCACHE_MAP *Map, IN UINT64 Bucket)
{
  return (Bucket < Map->KnownGenerations) && ((Map->Buckets[Bucket] & BUCKET_METADATA) == 0);
}

/** Tells a real pointer from a placeholder. **/
HOT BOOLEAN
PointsAtCache (IN UINT64 Pointer)
{
  return BCACHE_POINTER_DEVICE (Pointer) < BCACHE_MAX_DEVICES;
}

HOT BOOLEAN
FitsOneBucket (IN CONST BCACHE_MAP *Map, IN UINT64 Pointer, IN UINT32 Sectors)
{
  UINT64 Bucket = BucketOf (Map, Pointer);

  return IsUsableBucket (Map, Bucket) &&
         (((BCACHE_POINTER_SECTOR (Pointer) + Sectors - 1) >> Map->BucketShift) == Bucket);
}

/** Tells whether a checked pointer has its bucket's generation. **/
HOT BOOLEAN
IsCurrent (IN CONST BCACHE_MAP *Map, IN UINT64 Pointer)
{
  return (UINT8)Map->Buckets[BucketOf (Map, Pointer)] == BCACHE_POINTER_GENERATION (Pointer);
}

/** Lets a checked pointer raise its bucket's generation. Returns FALSE if it is stale. **/
HOT BOOLEAN
ApplyPointer (IN OUT BCACHE_MAP *Map, IN UINT64 Pointer)
{
  UINT32 Bucket = Map->Buckets[BucketOf (Map, Pointer)];

  return ((Bucket & (BUCKET_GUESS_AHEAD | 0xFF)) == BCACHE_POINTER_GENERATION (Pointer)) ||
         RaiseGeneration (Map, Pointer);
}

HOT VOID
ApplyDataRun (IN OUT BCACHE_MAP *Map, IN CONST RUN *Run)
{
  if ((Run->Value & RUN_MAPPED) == 0) {
    return;
  }

  if (ApplyPointer (Map, Run->Value)) {
    Map->Buckets[BucketOf (Map, Run->Value)] |= BUCKET_DATA;
  } else {
    Map->Figures.StalePointers++;
  }
}

/** Tells whether all of a key lies before Limit. Key itself does. **/
HOT BOOLEAN
KeyFits (IN CONST UINT64 *Key, IN CONST UINT64 *Limit)
{
  return BCACHE_KEY_WORDS (Key) <= (UINTN)(Limit - Key);
}

/** A branch for the usual length lets the processor start on the next key before this one is decoded. **/
HOT CONST UINT64 *
NextKey (IN CONST UINT64 *Key)
{
  if (BCACHE_KEY_POINTERS (Key) == 1) {
    return Key + 3;
  }

  return Key + BCACHE_KEY_WORDS (Key);
}

/** Checks a key that points at a node or at the UUID table. **/
STATIC inline BOOLEAN
IsMetadataKey (IN CONST BCACHE_MAP *Map, IN CONST UINT64 *Key)
{
  return (BCACHE_KEY_POINTERS (Key) != 0) && (BCACHE_KEY_SECTORS (Key) != 0) && !BCACHE_KEY_DIRTY (Key) &&
         PointsAtCache (BCACHE_KEY_POINTER (Key)) &&
         FitsOneBucket (Map, BCACHE_KEY_POINTER (Key), BCACHE_KEY_SECTORS (Key));
}

/** Checks and decodes a leaf or journal key whose size is not 0. **/
HOT BOOLEAN
DecodeExtentKey (IN CONST BCACHE_MAP *Map, IN CONST UINT64 *Key, OUT RUN *Run)
{
  UINT32 Sectors = BCACHE_KEY_SECTORS (Key);

  Run->End = POSITION (BCACHE_KEY_INODE (Key), BCACHE_KEY_END (Key));
  Run->Start = Run->End - Sectors;
  Run->Value = 0;
  if ((BCACHE_KEY_END (Key) < Sectors) || (BCACHE_KEY_END (Key) >= POSITION_MAX_SECTOR)) {
    return FALSE;
  }

  if ((BCACHE_KEY_POINTERS (Key) == 0) || !PointsAtCache (BCACHE_KEY_POINTER (Key))) {
    return TRUE;
  }

  Run->Value = (BCACHE_KEY_POINTER (Key) & RUN_POINTER_MASK) | RUN_MAPPED | (BCACHE_KEY_DIRTY (Key) ? RUN_DIRTY : 0);
  return FitsOneBucket (Map, BCACHE_KEY_POINTER (Key), Sectors);
}

#endif
