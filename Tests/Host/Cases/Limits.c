/** @file
  Sizes at the stated limits work, and past them comes a quick refusal.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

#define TIB (1ULL << 40)

TEST (CachesOfSeveralTibAndBackingsPast2To32Sectors)
{
  STATIC CONST UINT64 Starts[] = { (1ULL << 32) - 4, (1ULL << 32) + 16, (1ULL << 40) - 8 };
  RECIPE Recipe = SmallRecipe ();
  KEY Keys[ARRAY_SIZE (Starts)];
  UINT8 Expected[SIZE_4KB];
  UINT8 Actual[SIZE_4KB];
  RIG *Rig;

  Recipe.Geometry.CacheSize = 8 * TIB;
  Recipe.Geometry.BucketSize = 2 * SIZE_1MB;
  Recipe.Geometry.BackingSize = 512 * TIB;
  Rig = RigBegin (&Recipe.Geometry);
  Rig->Image.NextDataSector = 7 * TIB / SECTOR;
  for (UINTN Index = 0; Index < ARRAY_SIZE (Starts); Index++) {
    Keys[Index] = MakeKey (0, Starts[Index], 8, TRUE, ImageAllocateData (&Rig->Image, 8));
  }
  FinishByHand (Rig, WriteNode (Rig, PartLeafSet, LAST_SECTOR, Keys, 2).Key, 0, Keys + 2, 1);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (ExtentAt (Rig, 16).Place, BcachePlaceBacking);
  for (UINTN Index = 0; Index < ARRAY_SIZE (Starts); Index++) {
    DrivePeek (&Rig->Cache, (Keys[Index].Pointer >> 8) * SECTOR, SIZE_4KB, Expected);
    CHECK_OK (VolumeRead (&Rig->Volume, (Starts[Index] - 16) * SECTOR, SIZE_4KB, Actual));
    CHECK (memcmp (Actual, Expected, SIZE_4KB) == 0);
  }
  CHECK_OK (VolumeDetach (&Rig->Volume));
  DrivePeek (&Rig->Backing, Starts[2] * SECTOR, SIZE_4KB, Actual);
  CHECK (memcmp (Actual, Expected, SIZE_4KB) == 0);
  CHECK (Rig->LongestSilence <= 4 * SIZE_1MB);
  RigFree (Rig);
}

/// The model's volumes are too small to need every pass of the journal's sort.
TEST (JournalKeysInAnyOrderAllOverAHugeBacking)
{
  enum {
    Places = 600,
    Overwritten = 200
  };
  RECIPE Recipe = SmallRecipe ();
  KEY Keys[Places + Overwritten];
  UINT64 Random = 1;
  RIG *Rig;

  Recipe.Geometry.BucketSize = SIZE_64KB;
  Recipe.Geometry.CacheSize = 64 * SIZE_1MB;
  Recipe.Geometry.BackingSize = 4096 * TIB;
  Rig = RigBegin (&Recipe.Geometry);
  for (UINTN Index = 0; Index < Places; Index++) {
    UINT64 Start = 16 + RandomBelow (&Random, (Recipe.Geometry.BackingSize / SECTOR) - 32);

    // Only the sort's last pass brings a key across such a boundary next to the one that overwrites it.
    if (Index % 2 == 0) {
      Start = ((UINT64)(Index + 1) << 33) - 1;
    }
    Keys[Index] = MakeKey (0, Start, 3, TRUE, ImageAllocateData (&Rig->Image, 3));
  }
  for (UINTN Index = 0; Index < Overwritten; Index++) {
    Keys[Places + Index] = MakeKey (0, Keys[Index].End - 2, 1, FALSE, ImageAllocateData (&Rig->Image, 1));
  }
  FinishByHand (Rig, WriteNode (Rig, PartLeafSet, LAST_SECTOR, NULL, 0).Key, 0, Keys, ARRAY_SIZE (Keys));
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (Rig->Volume.Figures.DirtyBytes, ((3 * Places) - Overwritten) * SECTOR);
  for (UINTN Index = 0; Index < Places; Index++) {
    UINT64 First = Keys[Index].Pointer >> 8;
    UINT64 Middle = (Index < Overwritten) ? Keys[Places + Index].Pointer >> 8 : First + 1;

    CHECK_EQUAL (ExtentAt (Rig, Keys[Index].End - 2).CacheOffset, Middle * SECTOR);
    CHECK_EQUAL (ExtentAt (Rig, Keys[Index].End - 1).CacheOffset, (First + 2) * SECTOR);
    CHECK_EQUAL (ExtentAt (Rig, Keys[Index].End).Place, BcachePlaceBacking);
  }
  RigFree (Rig);
}

/// A cache that may be sound is not left behind, even by a clean backing.
STATIC VOID
CheckPastLimit (RIG *Rig, UINT64 MostReads)
{
  Rig->Cache.Reads = 0;
  Rig->Choice = VolumeChoiceRunUncached;
  CHECK_BOOT (Rig, VerdictUnsupported, BcachePastLimit);
  CHECK (Rig->Cache.Reads <= MostReads);
  RigFree (Rig);
}

TEST (SizesPastTheLimitsAreRefusedFromTheSuperblock)
{
  RIG *Rig = SmallPair (BcacheStateClean, BcacheModeWritethrough);

  Rig->Cache.Device.Size = 1024 * TIB;
  RigEdit (Rig, PartCacheSuperblock, 0, SuperCount, 8, BCACHE_LIMIT_BUCKETS);
  CHECK_OK (BcacheProbe (&Rig->Cache.Device, &Rig->CacheMember));
  RigEdit (Rig, PartCacheSuperblock, 0, SuperCount, 8, BCACHE_LIMIT_BUCKETS + 1);
  CheckPastLimit (Rig, 1);

  Rig = SmallPair (BcacheStateClean, BcacheModeWritethrough);
  Rig->Cache.Device.Size = 1024 * TIB;
  RigEdit (Rig, PartCacheSuperblock, 0, SuperVersion, 8, 5);
  RigEdit (Rig, PartCacheSuperblock, 0, SuperIncompatible, 8, 2);
  RigEdit (Rig, PartCacheSuperblock, 0, SuperBucket, 2, __builtin_ctz (BCACHE_LIMIT_BUCKET_SECTORS));
  CHECK_OK (BcacheProbe (&Rig->Cache.Device, &Rig->CacheMember));
  RigEdit (Rig, PartCacheSuperblock, 0, SuperBucket, 2, __builtin_ctz (BCACHE_LIMIT_BUCKET_SECTORS) + 1);
  CheckPastLimit (Rig, 1);

  Rig = DirtyPair ();
  Rig->Backing.Device.Size = 8192 * TIB;
  CheckPastLimit (Rig, 1);
}

TEST (TreeDepth)
{
  RIG *Rig = BeginByHand ();
  KEY Key = MakeKey (0, 16, 8, TRUE, ImageAllocateData (&Rig->Image, 8));

  for (UINT64 Level = 0; Level <= BCACHE_LIMIT_TREE_LEVELS; Level++) {
    Key = WriteNode (Rig, (Level == 0) ? PartLeafSet : PartInnerSet, LAST_SECTOR, &Key, 1).Key;
    FinishByHand (Rig, Key, Level, NULL, 0);
    if (Level < BCACHE_LIMIT_TREE_LEVELS) {
      CHECK_BOOT (Rig, VerdictCached, BcacheOk);
      CHECK_EQUAL (ExtentAt (Rig, 16).Place, BcachePlaceDirty);
    }
  }
  CheckPastLimit (Rig, 20);
}

TEST (JournalLength)
{
  RECIPE Recipe = SmallRecipe ();
  RIG *Rig;

  Recipe.Geometry.BucketSize = 16 * SIZE_1MB;
  Recipe.Geometry.CacheSize = 128 * Recipe.Geometry.BucketSize;
  Recipe.Entries = BCACHE_LIMIT_JOURNAL_ENTRIES;
  Recipe.EntryKeys = 1;
  Rig = RigGenerate (&Recipe);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (Rig->Volume.Figures.JournalEntries, BCACHE_LIMIT_JOURNAL_ENTRIES);
  CHECK (Rig->LongestSilence <= 4 * SIZE_1MB);
  RigCheckReads (Rig, NULL);
  ImageAddEntry (&Rig->Image, NULL, 0);
  CheckPastLimit (Rig, 20);
}

TEST (LongWorkFeedsTheWatchdog)
{
  RECIPE Recipe = SmallRecipe ();
  RIG *Rig;

  Recipe.Geometry.BucketSize = 16 * SIZE_1MB;
  Recipe.Geometry.CacheSize = 128 * Recipe.Geometry.BucketSize;
  Recipe.Geometry.BackingSize = 32 * SIZE_1MB;
  Recipe.ExtentSize = 16 * SIZE_1MB;
  Recipe.Extents = 2;
  Recipe.LaterSets = Recipe.EntryKeys = 0;
  Recipe.DirtyPercent = 0;
  Rig = RigGenerate (&Recipe);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_OK (VolumeDetach (&Rig->Volume));
  CHECK (Rig->Cache.Bytes > 24 * SIZE_1MB);
  CHECK (Rig->LongestSilence <= 4 * SIZE_1MB);
  RigFree (Rig);
}

TEST (EverySlotOfALongUuidTableIsFound)
{
  RECIPE Recipe = SmallRecipe ();

  Recipe.Geometry.BucketSize = 2 * SIZE_64KB;
  Recipe.Geometry.CacheSize = 128 * Recipe.Geometry.BucketSize;
  Recipe.Hazards = HazardsUsual;
  for (Recipe.Geometry.Inode = 255; Recipe.Geometry.Inode < 1024; Recipe.Geometry.Inode += 256) {
    RIG *Rig = RigGenerate (&Recipe);

    CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    CHECK_EQUAL (Rig->Volume.Figures.Inode, Recipe.Geometry.Inode);
    RigCheckReads (Rig, NULL);
    RigFree (Rig);
  }
}
