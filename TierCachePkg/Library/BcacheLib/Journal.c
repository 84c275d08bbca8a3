/** @file
  Replays the live journal entries into memory.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "JournalRing.h"
#include "Key.h"

STATIC BCACHE_STATUS
FinishBatch (IN OUT BCACHE_MAP *Map)
{
  if (Map->Batch.Count != 0) {
    OverlayClear (&Map->Scratch);
    RETURN_IF_FAILED (AddBatchToOverlay (Map, &Map->Scratch));
    RETURN_IF_FAILED (OverlayFlatten (Map, &Map->Scratch));
    RETURN_IF_FAILED (
      MapGrow (Map, Map->ReplayCount + 1, sizeof (RUN_LIST), (VOID *)&Map->Replay, &Map->ReplayCapacity));
    RETURN_IF_FAILED (OverlayKeep (Map, &Map->Scratch, &Map->Replay[Map->ReplayCount]));
    Map->ReplayCount++;
  }

  return BcacheOk;
}

STATIC BCACHE_STATUS
ReplayEntry (IN OUT BCACHE_MAP *Map, IN CONST BCACHE_JOURNAL_ENTRY *Entry)
{
  CONST UINT64 *Key = (CONST UINT64 *)(Entry + 1);
  CONST UINT64 *Limit = Key + Entry->KeyWords;
  KEY_KIND Kind;
  RUN Run;

  if (Entry->Version != BCACHE_JOURNAL_VERSION) {
    return BcacheUnknownVersion;
  }

  // Before the entry and not after it, because salvage goes on past one that fails half way.
  if (Map->Batch.Count >= BATCH_RUNS) {
    RETURN_IF_FAILED (FinishBatch (Map));
  }

  RETURN_IF_FAILED (BatchReserve (Map, Entry->KeyWords / 2));
  Map->Figures.JournalEntries++;
  while (Key < Limit) {
    Kind = TakeExtentKey (&Map->Usable, &Key, Limit, &Run);
    if (Kind == KeyBad) {
      return BcacheBadJournal;
    }

    Map->Figures.JournalKeys++;
    if (Kind == KeyExtent) {
      ApplyDataRun (Map, &Run);
      if ((Run.End >> POSITION_SECTOR_BITS) == Map->Figures.Inode) {
        CopyRun (&Map->Batch.Runs[Map->Batch.Count++], &Run);
      }
    }
  }

  return BcacheOk;
}

/** Finds the bucket in which an entry must be: the last that starts at or before it, or else the next. **/
STATIC UINT32
BucketOfSequence (IN CONST BCACHE_MAP *Map, IN CONST JOURNAL_RING *Ring, IN UINT64 Sequence, IN UINT64 After)
{
  UINT32 Best = Ring->HeadBucket;
  UINT32 Bucket;
  UINT64 First;
  UINT64 BestFirst;

  for (Bucket = 0; Bucket < Map->Cache->JournalBucketCount; Bucket++) {
    First = Ring->FirstSequence[Bucket];
    BestFirst = Ring->FirstSequence[Best];
    if (
      (First > After) &&
      ((BestFirst > Sequence) ? (First < BestFirst) : ((First <= Sequence) && (First > BestFirst)))) {
      Best = Bucket;
    }
  }

  return Best;
}

STATIC BCACHE_STATUS
HandleHole (IN OUT BCACHE_MAP *Map)
{
  // With discard on, a bucket can be erased before an entry says that it is no longer needed.
  if (Map->Cache->Discard && (Map->Figures.JournalEntries == 0)) {
    NoteDoubt (Map, BcacheDiscardedJournal);
    return BcacheOk;
  }

  Map->JournalIncomplete = TRUE;
  return IsSalvaging (Map) ? BcacheOk : BcacheJournalHole;
}

/** Replays a bucket's entries from *Wanted to the head, and advances *Wanted. **/
STATIC BCACHE_STATUS
ReplayBucket (
  IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_READER *Reader, IN CONST BCACHE_JOURNAL_ENTRY *Head, IN OUT UINT64 *Wanted)
{
  CONST BCACHE_JOURNAL_ENTRY *Entry;

  while (*Wanted <= Head->Sequence) {
    ReportProgress (Map, BcacheTaskJournal, *Wanted - Head->OldestSequence, Head->Sequence - Head->OldestSequence + 1);
    RETURN_IF_FAILED (NextJournalEntry (Map, Reader, &Entry));
    if (Entry == NULL) {
      break;
    }

    if (Entry->Sequence > Head->Sequence) {
      return BcacheBadJournal;
    }

    if (Entry->Sequence > *Wanted) {
      RETURN_IF_FAILED (HandleHole (Map));
    }

    if (Entry->Sequence >= *Wanted) {
      *Wanted = Entry->Sequence + 1;
      RETURN_IF_FAILED (ReplayEntry (Map, Entry));
    }
  }

  return BcacheOk;
}

STATIC BCACHE_STATUS
ReplayLiveEntries (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_RING *Ring, IN CONST BCACHE_JOURNAL_ENTRY *Head)
{
  UINT64 Wanted = Head->OldestSequence;
  UINT64 Passed = 0;
  UINT32 Bucket;
  BCACHE_STATUS Status;

  do {
    Bucket = BucketOfSequence (Map, Ring, Wanted, Passed);
    Passed = Ring->FirstSequence[Bucket];
    Status = ReplayBucket (Map, StartJournalBucket (Map, Ring, Bucket), Head, &Wanted);
    if (Status != BcacheOk) {
      if (!CanSkip (Map, Status)) {
        return Status;
      }

      Map->JournalIncomplete = TRUE;
    }
  } while (Bucket != Ring->HeadBucket);

  // The head was read before, so it is missing only if the drive has changed its answer.
  if ((Wanted <= Head->Sequence) && !Map->JournalIncomplete) {
    return BcacheReadFailed;
  }

  return FinishBatch (Map);
}

STATIC BCACHE_STATUS
LoadFromRing (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_RING *Ring, OUT BCACHE_JOURNAL_ENTRY *Head)
{
  RETURN_IF_FAILED (FindJournalHead (Map, Ring, Head));
  Map->Figures.JournalSequence = Head->Sequence;
  if (Head->Version != BCACHE_JOURNAL_VERSION) {
    return BcacheUnknownVersion;
  }

  if ((Head->OldestSequence == 0) || (Head->OldestSequence > Head->Sequence) || (Head->Sequence == MAX_UINT64)) {
    return BcacheBadJournal;
  }

  if (Head->Sequence - Head->OldestSequence >= BCACHE_LIMIT_JOURNAL_ENTRIES) {
    return BcachePastLimit;
  }

  RETURN_IF_FAILED (LoadGenerations (Map, Head->FirstGenerationBucket[Map->Cache->DeviceIndex]));
  RETURN_IF_FAILED (LoadUuidTable (Map, Head->UuidTableKey));
  return ReplayLiveEntries (Map, Ring, Head);
}

STATIC VOID
FreeRing (IN OUT BCACHE_MAP *Map, IN OUT JOURNAL_RING *Ring)
{
  MapFree (Map, Ring->HeadReader.Window);
  MapFree (Map, Ring->Reader.Window);
}

BCACHE_STATUS
LoadJournalHead (IN OUT BCACHE_MAP *Map, OUT BCACHE_JOURNAL_ENTRY *Head)
{
  JOURNAL_RING Ring;
  BCACHE_STATUS Status;

  ZeroMem (&Ring, sizeof (Ring));
  Status = FindJournalHead (Map, &Ring, Head);
  FreeRing (Map, &Ring);
  return ((Status == BcacheOk) && (Head->Version != BCACHE_JOURNAL_VERSION)) ? BcacheUnknownVersion : Status;
}

BCACHE_STATUS
LoadJournal (IN OUT BCACHE_MAP *Map, OUT BCACHE_JOURNAL_ENTRY *Head)
{
  JOURNAL_RING Ring;
  BCACHE_STATUS Status;

  ZeroMem (&Ring, sizeof (Ring));
  Status = LoadFromRing (Map, &Ring, Head);
  FreeRing (Map, &Ring);
  return Status;
}
