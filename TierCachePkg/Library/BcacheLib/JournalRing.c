/** @file
  Reads journal entries, and finds the newest.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "JournalRing.h"

#define WINDOW_SIZE SIZE_1MB

/** Makes Length bytes at the reader's position available. They lie inside the bucket. **/
STATIC BCACHE_STATUS
FillWindow (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_READER *Reader, IN UINTN Length)
{
  if (
    (Reader->Next >= Reader->WindowOffset) && (Reader->Next + Length <= Reader->WindowOffset + Reader->WindowLength)) {
    return BcacheOk;
  }

  Length = (UINTN)MIN (MAX (Length, Reader->ReadAhead), Reader->BucketEnd - Reader->Next);
  Reader->WindowLength = 0;
  RETURN_IF_FAILED (MapGrow (Map, Length, 1, (VOID *)&Reader->Window, &Reader->Capacity));
  RETURN_IF_FAILED (ReadMetadata (Map, Reader->Next, Length, Reader->Window));
  Reader->WindowOffset = Reader->Next;
  Reader->WindowLength = Length;
  return BcacheOk;
}

STATIC CONST BCACHE_JOURNAL_ENTRY *
EntryInWindow (IN CONST JOURNAL_READER *Reader)
{
  return (CONST BCACHE_JOURNAL_ENTRY *)(Reader->Window + (Reader->Next - Reader->WindowOffset));
}

JOURNAL_READER *
StartJournalBucket (IN CONST BCACHE_MAP *Map, IN OUT JOURNAL_RING *Ring, IN UINT32 Bucket)
{
  JOURNAL_READER *Reader = (Bucket == Ring->HeadBucket) ? &Ring->HeadReader : &Ring->Reader;
  UINT64 BucketSize = (UINT64)Map->Cache->BucketSectors * BCACHE_SECTOR_SIZE;

  Reader->Next = (Map->Cache->FirstBucket + Bucket) * BucketSize;
  Reader->BucketEnd = Reader->Next + BucketSize;
  Reader->ReadAhead = WINDOW_SIZE;
  Reader->LastSequence = 0;
  return Reader;
}

BCACHE_STATUS
NextJournalEntry (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_READER *Reader, OUT CONST BCACHE_JOURNAL_ENTRY **Entry)
{
  CONST BCACHE_JOURNAL_ENTRY *Found;
  UINT64 Size;
  UINT64 Padded;

  *Entry = NULL;
  if (Reader->Next >= Reader->BucketEnd) {
    return BcacheOk;
  }

  RETURN_IF_FAILED (FillWindow (Map, Reader, Map->Cache->BlockSize));
  Found = EntryInWindow (Reader);
  Size = sizeof (*Found) + ((UINT64)Found->KeyWords * sizeof (UINT64));
  Padded = ALIGN_VALUE (Size, (UINT64)Map->Cache->BlockSize);

  // A lower sequence is left over from the bucket's last use.
  if (
    (Found->Magic != (Map->Salt ^ BCACHE_JOURNAL_MAGIC)) || (Found->Sequence <= Reader->LastSequence) ||
    (Size > BCACHE_JOURNAL_MAX_ENTRY) || (Padded > Reader->BucketEnd - Reader->Next)) {
    return BcacheOk;
  }

  RETURN_IF_FAILED (FillWindow (Map, Reader, (UINTN)Padded));
  Found = EntryInWindow (Reader);
  // The second fill may have read the header anew.
  if (
    (sizeof (*Found) + ((UINT64)Found->KeyWords * sizeof (UINT64)) == Size) &&
    (Found->Sequence > Reader->LastSequence) && ChecksumHolds (MAX_UINT64, Found, (UINTN)Size)) {
    Reader->Next += Padded;
    Reader->LastSequence = Found->Sequence;
    *Entry = Found;
  }

  return BcacheOk;
}

STATIC BCACHE_STATUS
ReadFirstEntries (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_RING *Ring)
{
  CONST BCACHE_JOURNAL_ENTRY *Entry;
  JOURNAL_READER *Reader;
  BCACHE_STATUS Status;
  UINT32 Bucket;
  UINT32 Newest = 0;

  Ring->HeadBucket = MAX_UINT32;
  for (Bucket = 0; Bucket < Map->Cache->JournalBucketCount; Bucket++) {
    ReportProgress (Map, BcacheTaskJournal, 0, 1);
    Reader = StartJournalBucket (Map, Ring, Bucket);
    Reader->ReadAhead = 0;
    Status = NextJournalEntry (Map, Reader, &Entry);
    if (Status != BcacheOk) {
      if (!CanSkip (Map, Status)) {
        return Status;
      }

      Map->JournalIncomplete = TRUE;
    }

    Ring->FirstSequence[Bucket] = Reader->LastSequence;
    if (Ring->FirstSequence[Bucket] > Ring->FirstSequence[Newest]) {
      Newest = Bucket;
    }
  }

  Ring->HeadBucket = Newest;
  return (Ring->FirstSequence[Newest] == 0) ? BcacheNoJournal : BcacheOk;
}

/** Linux bisects the ring, which finds our head only if the used buckets are one ascending run. **/
STATIC VOID
CheckRingOrder (IN OUT BCACHE_MAP *Map, IN CONST JOURNAL_RING *Ring)
{
  UINT32 Count = Map->Cache->JournalBucketCount;
  UINT64 Later = Ring->FirstSequence[Ring->HeadBucket];
  UINT64 First;
  UINT64 Oldest = Later;
  UINT32 Back;

  for (Back = 1; Back < Count; Back++) {
    First = Ring->FirstSequence[(Ring->HeadBucket + Count - Back) % Count];
    if (First != 0) {
      Oldest = MIN (Oldest, First);
      if (First >= Later) {
        NoteDoubt (Map, BcacheBrokenRing);
      }
    }

    Later = First;
  }

  Map->Figures.JournalWrapped = Oldest > 1;
}

/**
  Entries are written one at a time and durably, so a torn one is always the last. A good entry
  soon after a bad one means that acknowledged entries were damaged, and the head is not the head.
**/
STATIC BCACHE_STATUS
CheckNothingFollows (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_READER *Reader, IN UINT64 HeadSequence)
{
  CONST BCACHE_JOURNAL_ENTRY *Entry;
  UINT64 Limit = MIN (Reader->BucketEnd, Reader->Next + (2ULL * BCACHE_JOURNAL_MAX_ENTRY));

  Reader->LastSequence = HeadSequence;
  Reader->ReadAhead = (UINTN)(Limit - Reader->Next);
  for (; Reader->Next < Limit; Reader->Next += Map->Cache->BlockSize) {
    RETURN_IF_FAILED (NextJournalEntry (Map, Reader, &Entry));
    if (Entry != NULL) {
      return BcacheJournalHole;
    }
  }

  return BcacheOk;
}

BCACHE_STATUS
FindJournalHead (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_RING *Ring, OUT BCACHE_JOURNAL_ENTRY *Head)
{
  CONST BCACHE_JOURNAL_ENTRY *Entry;
  JOURNAL_READER *Reader;
  BCACHE_STATUS Status;

  RETURN_IF_FAILED (ReadFirstEntries (Map, Ring));
  CheckRingOrder (Map, Ring);

  ZeroMem (Head, sizeof (*Head));
  Reader = StartJournalBucket (Map, Ring, Ring->HeadBucket);
  for (;;) {
    ReportProgress (Map, BcacheTaskJournal, 0, 1);
    RETURN_IF_FAILED (NextJournalEntry (Map, Reader, &Entry));
    if (Entry == NULL) {
      break;
    }

    CopyMem (Head, Entry, sizeof (*Head));
  }

  if (Head->Sequence < Ring->FirstSequence[Ring->HeadBucket]) {
    return BcacheReadFailed;
  }

  // The damaged entry may also be the first of the next bucket, which then looks unused.
  Status = CheckNothingFollows (Map, Reader, Head->Sequence);
  if (Status == BcacheOk) {
    Reader = StartJournalBucket (Map, Ring, (Ring->HeadBucket + 1) % Map->Cache->JournalBucketCount);
    Status = CheckNothingFollows (Map, Reader, Head->Sequence);
  }

  if ((Status != BcacheOk) && CanSkip (Map, Status)) {
    Map->JournalIncomplete = TRUE;
    return BcacheOk;
  }

  return Status;
}
