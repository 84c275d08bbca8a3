/** @file
  Journals that are torn, holed, out of order or malformed.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

/// Forty live entries, over three buckets.
STATIC RIG *
LongJournal (BOOLEAN Discard)
{
  RECIPE Recipe = SmallRecipe ();

  Recipe.Entries = 40;
  Recipe.Geometry.Discard = Discard;
  return RigGenerate (&Recipe);
}

TEST (AHoleAtTheStartOfTheJournal)
{
  for (BOOLEAN Discard = FALSE; Discard <= TRUE; Discard++) {
    RIG *Rig = LongJournal (Discard);

    for (INTN Entry = 0; Entry < 16; Entry++) {
      RigErase (Rig, PartEntry, Entry);
    }
    if (Discard) {
      CHECK_BOOT (Rig, VerdictReadOnly, BcacheDiscardedJournal);
      CHECK_EQUAL (Rig->Volume.Figures.JournalEntries, 24);
    } else {
      CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheJournalHole);
    }
    CheckRefusesWrites (Rig);
    RigFree (Rig);
  }
}

TEST (AHoleInTheMiddleOfTheJournal)
{
  for (INTN Entry = 1; Entry < 39; Entry++) {
    RIG *Rig = LongJournal (Entry % 2);

    CONTEXT ("entry %td", Entry);
    RigErase (Rig, PartEntry, Entry);
    CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheJournalHole);
    Rig->Choice = VolumeChoiceSalvage;
    CHECK_BOOT (Rig, VerdictSalvage, BcacheJournalHole);
    CHECK (ExtentAt (Rig, 16).Uncertain);
    RigFree (Rig);
  }
}

TEST (ATornLastEntryNeverHappened)
{
  for (UINTN NewBucket = 0; NewBucket < 2; NewBucket++) {
    RIG *Rig = DirtyPair ();
    KEY Keys[40];

    for (UINTN Index = 0; Index < ARRAY_SIZE (Keys); Index++) {
      Keys[Index] = MakeKey (0, 16 + 8 * Index, 8, TRUE, ImageAllocateData (&Rig->Image, 8));
    }
    Rig->Image.JournalUsed += NewBucket * Rig->Image.Geometry.BucketSize;
    ImageAddEntry (&Rig->Image, Keys, ARRAY_SIZE (Keys));
    RigCorrupt (Rig, PartEntry, -1);
    CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    RigCheckReads (Rig, NULL);
    RigFree (Rig);
  }
}

TEST (ABrokenRingIsReadOnly)
{
  RIG *Rig = LongJournal (FALSE);

  Rig->Image.JournalIndex += 2;
  Rig->Image.JournalUsed = 0;
  ImageAddEntry (&Rig->Image, NULL, 0);
  CHECK_BOOT (Rig, VerdictReadOnly, BcacheBrokenRing);
  RigCheckReads (Rig, NULL);
  CheckRefusesWrites (Rig);
  RigFree (Rig);
}

/// Every bucket in turn holds the head, with older entries behind it.
TEST (TheHeadIsFoundAllRoundTheRing)
{
  RECIPE Recipe = SmallRecipe ();

  Recipe.Geometry.CacheSize *= 2;
  for (Recipe.DeadEntries = 0; Recipe.DeadEntries < 280; Recipe.DeadEntries += 3) {
    RIG *Rig = RigGenerate (&Recipe);

    CONTEXT ("%llu dead entries", Recipe.DeadEntries);
    CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    CHECK_EQUAL (Rig->Volume.Figures.JournalSequence, Recipe.DeadEntries + Recipe.Entries);
    CHECK_EQUAL (Rig->Volume.Figures.JournalWrapped, Recipe.DeadEntries + Recipe.Entries > 8 * 16);
    RigCheckReads (Rig, NULL);
    RigFree (Rig);
  }
}

TEST (EachFieldOfAnEntryIsChecked)
{
  STATIC CONST struct {
    INTN Entry;
    BCACHE_STATUS Status;
    UINTN Offset;
    UINTN Size;
    UINT64 Value;
  } Edits[] = {
    { -1, BcacheUnknownVersion, EntryVersion, 4, 2 },
    { 0, BcacheUnknownVersion, EntryVersion, 4, 0 },
    { -1, BcacheBadJournal, EntryOldest, 8, 0 },
    { -1, BcacheBadJournal, EntryOldest, 8, 41 },
    { -1, BcacheBadJournal, EntrySequence, 8, MAX_UINT64 },
    { 15, BcacheBadJournal, EntrySequence, 8, 1000 },
    { 0, BcacheBadJournal, KeyWords, 4, 5 },
    { 0, BcacheBadJournal, EntryKeys + KeyEnd, 8, 1 },
    { 0, BcacheBadJournal, EntryKeys + KeyEnd, 8, 1ULL << 60 },
    { 0, BcacheBadJournal, EntryKeys + KeyPointer, 8, 4096 << 8 },
    { 0, BcacheBadJournal, EntryKeys + KeyPointer, 8, 8 << 8 },
    { 0, BcacheBadJournal, EntryKeys + KeyPointer, 8, (1600 + 15) << 8 },
    { -1, BcacheBadUuidTable, EntryTableKey, 8, 0 },
    { -1, BcacheBadUuidTable, EntryTableKey + KeyPointer, 8, 32 << 8 },
    { -1, BcacheBadTree, EntryRootKey, 8, 0 },
    { -1, BcacheBadTree, EntryRootKey + KeyEnd, 8, 1000 },
    { -1, BcacheBadGenerations, EntryGenerations, 8, 0 },
    { -1, BcacheBadGenerations, EntryGenerations, 8, 256 },
    { -1, BcacheBadGenerations, EntryGenerations, 8, 100 },
  };

  for (UINTN Index = 0; Index < ARRAY_SIZE (Edits); Index++) {
    BCACHE_STATUS Status = Edits[Index].Status;
    RIG *Rig = LongJournal (FALSE);

    CONTEXT ("edit %zu", Index);
    RigEdit (Rig, PartEntry, Edits[Index].Entry, Edits[Index].Offset, Edits[Index].Size, Edits[Index].Value);
    CHECK_BOOT (Rig, (Status == BcacheUnknownVersion) ? VerdictUnsupported : VerdictDirtyWithoutCache, Status);
    RigFree (Rig);
  }
}
