/** @file
  Checks and decodes keys and pointers. Inline, because reconstruction does this for every key.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BCACHE_KEY_H_
#define BCACHE_KEY_H_

#include "Internal.h"

#define NO_POINTER MAX_UINT64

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
FitsOneBucket (IN CONST USABLE_AREA *Usable, IN UINT64 Pointer, IN UINT32 Sectors)
{
  UINT64 First = BCACHE_POINTER_SECTOR (Pointer);

  return (First - Usable->First < Usable->Count) && ((First ^ (First + Sectors - 1)) < Usable->BucketSectors);
}

/** Tells whether a checked pointer has its bucket's generation. **/
HOT BOOLEAN
IsCurrent (IN CONST BCACHE_MAP *Map, IN UINT64 Pointer)
{
  return (UINT8)Map->Buckets[BucketOf (Map, Pointer)] == BCACHE_POINTER_GENERATION (Pointer);
}

/** Tells whether a bucket's generation is known, and is the pointer's. **/
HOT BOOLEAN
HasGeneration (IN UINT32 Bucket, IN UINT64 Pointer)
{
  return (Bucket & (BUCKET_GUESS_AHEAD | 0xFF)) == BCACHE_POINTER_GENERATION (Pointer);
}

/** Lets a checked pointer raise its bucket's generation. Returns FALSE if it is stale. **/
HOT BOOLEAN
ApplyPointer (IN OUT BCACHE_MAP *Map, IN UINT64 Pointer)
{
  return HasGeneration (Map->Buckets[BucketOf (Map, Pointer)], Pointer) || RaiseGeneration (Map, Pointer);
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

/** Checks a key that points at a node or at the UUID table. **/
STATIC inline BOOLEAN
IsMetadataKey (IN CONST BCACHE_MAP *Map, IN CONST UINT64 *Key)
{
  return (BCACHE_KEY_POINTERS (Key) != 0) && (BCACHE_KEY_SECTORS (Key) != 0) && !BCACHE_KEY_DIRTY (Key) &&
         PointsAtCache (BCACHE_KEY_POINTER (Key)) &&
         FitsOneBucket (&Map->Usable, BCACHE_KEY_POINTER (Key), BCACHE_KEY_SECTORS (Key));
}

typedef enum {
  KeyBad,
  KeyEmpty,
  KeyExtent
} KEY_KIND;

/** Checks and decodes the leaf or journal key at *Cursor, which lies before Limit, and moves on to the next. **/
HOT KEY_KIND
TakeExtentKey (IN CONST USABLE_AREA *Usable, IN OUT CONST UINT64 **Cursor, IN CONST UINT64 *Limit, OUT RUN *Run)
{
  CONST UINT64 *Key = *Cursor;
  UINT32 Sectors = BCACHE_KEY_SECTORS (Key);
  UINT64 Pointer;

  // A branch for the usual length lets the processor start on the next key before this one is decoded.
  if ((BCACHE_KEY_POINTERS (Key) == 1) && (Key < Limit - 2)) {
    *Cursor = Key + 3;
    Pointer = BCACHE_KEY_POINTER (Key);
  } else if (KeyFits (Key, Limit)) {
    *Cursor = Key + BCACHE_KEY_WORDS (Key);
    Pointer = (BCACHE_KEY_POINTERS (Key) != 0) ? BCACHE_KEY_POINTER (Key) : NO_POINTER;
  } else {
    return KeyBad;
  }

  if (Sectors == 0) {
    return KeyEmpty;
  }

  if ((BCACHE_KEY_END (Key) < Sectors) || (BCACHE_KEY_END (Key) >= POSITION_MAX_SECTOR)) {
    return KeyBad;
  }

  Run->End = POSITION (BCACHE_KEY_INODE (Key), BCACHE_KEY_END (Key));
  Run->Start = Run->End - Sectors;
  Run->Value = 0;
  if (!PointsAtCache (Pointer)) {
    return KeyExtent;
  }

  Run->Value = (Pointer & RUN_POINTER_MASK) | RUN_MAPPED | (BCACHE_KEY_DIRTY (Key) * RUN_DIRTY);
  return FitsOneBucket (Usable, Pointer, Sectors) ? KeyExtent : KeyBad;
}

#endif
