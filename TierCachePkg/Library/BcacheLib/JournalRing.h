/** @file
  The journal's buckets and the entries in them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BCACHE_JOURNAL_RING_H_
#define BCACHE_JOURNAL_RING_H_

#include "Internal.h"

/// Streams one bucket's entries through a window. Starts zeroed.
typedef struct {
  UINT8 *Window;
  UINTN Capacity;
  UINT64 WindowOffset; ///< This and the other offsets are bytes into the cache.
  UINTN WindowLength;
  UINTN ReadAhead;
  UINT64 Next;
  UINT64 BucketEnd;
  UINT64 LastSequence;
} JOURNAL_READER;

typedef struct {
  UINT64 FirstSequence[BCACHE_JOURNAL_BUCKETS]; ///< 0 for an unused bucket.
  UINT32 HeadBucket;
  //
  // The head's bucket is wanted first and last, so it has a reader of its own.
  //
  JOURNAL_READER HeadReader;
  JOURNAL_READER Reader;
} JOURNAL_RING;

/** Fills a zeroed ring, and copies the header of the entry with the highest sequence. **/
BCACHE_STATUS
FindJournalHead (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_RING *Ring, OUT BCACHE_JOURNAL_ENTRY *Head);

/** Returns a reader at the start of one of the journal's buckets, counted from 0. **/
JOURNAL_READER *
StartJournalBucket (IN CONST BCACHE_MAP *Map, IN OUT JOURNAL_RING *Ring, IN UINT32 Bucket);

/** Returns the next verified entry, which lasts until the next call, or NULL at the bucket's end. **/
BCACHE_STATUS
NextJournalEntry (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_READER *Reader, OUT CONST BCACHE_JOURNAL_ENTRY **Entry);

#endif
