/** @file
  Seeded properties: the library against a sector-by-sector model.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

#include "../Rig/WrongMaps.h"

/// A lookup gives the model's longest run, no more and no less.
STATIC UINT64
CheckLookup (RIG *Rig, UINT64 First, UINT64 Sectors)
{
  CONST HOME *Homes = Rig->Homes + First;
  UINT64 Run = 1;
  BCACHE_EXTENT Extent;

  while ((Run < Sectors) && (Homes[Run].Place == Homes[0].Place) &&
         ((Homes[0].Place == BcachePlaceBacking) || (Homes[Run].CacheSector == Homes[0].CacheSector + Run))) {
    Run++;
  }
  CHECK_OK (VolumeLookup (&Rig->Volume, First * SECTOR, Sectors * SECTOR, &Extent));
  CHECK_EQUAL (Extent.Place, Homes[0].Place);
  CHECK_EQUAL (Extent.Length, Run * SECTOR);
  CHECK ((Extent.Place == BcachePlaceBacking) || (Extent.CacheOffset == Homes[0].CacheSector * SECTOR));
  CHECK (!Extent.Uncertain);
  return Run;
}

STATIC VOID
CheckAgainstModel (RIG *Rig)
{
  UINT64 Sectors = Rig->Size / SECTOR;
  UINT64 Dirty = 0;

  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  for (UINT64 Sector = 0; Sector < Sectors;) {
    Sector += CheckLookup (Rig, Sector, Sectors - Sector);
  }
  for (UINTN Round = 0; Round < 200; Round++) {
    UINT64 First = RandomBelow (&Rig->Random, Sectors);

    CheckLookup (Rig, First, 1 + RandomBelow (&Rig->Random, MIN (64, Sectors - First)));
  }
  for (UINT64 Sector = 0; Sector < Sectors; Sector++) {
    Dirty += Rig->Homes[Sector].Place == BcachePlaceDirty;
  }
  CHECK_EQUAL (Rig->Volume.Figures.DirtyBytes, Dirty * SECTOR);
  CHECK_EQUAL (Rig->Volume.Figures.Inode, Rig->Image.Geometry.Inode);
  CHECK_EQUAL (Rig->Volume.Figures.TreeLevels, Rig->Image.RootLevel + 1);
  RigCheckReads (Rig, NULL);
}

STATIC BOOLEAN
ReadsWrongly (RIG *Rig, OMISSION Omission)
{
  UINT8 *Expected = RigContents (Rig);
  UINT8 *Actual = MustAllocate (Rig->Size);
  BCACHE_MAP *Map;
  BOOLEAN Wrong;

  CHECK_OK (OpenWrongMap (&Rig->Volume, Omission, &Map));
  CHECK_OK (BcacheRead (Map, 0, Rig->Size, Actual));
  CHECK_EQUAL (BcacheWrite (Map, 0, Rig->Size, Actual), BcacheNotAllowed);
  Wrong = memcmp (Actual, Expected, Rig->Size) != 0;
  CloseWrongMap (Map);
  free (Expected);
  free (Actual);
  return Wrong;
}

TEST (LookupsMatchTheModel)
{
  UINT64 Deep = 0;
  UINT64 Wrapped = 0;
  UINT64 NeedReplay = 0;
  UINT64 NeedGenerations = 0;

  for (UINT64 Seed = 0; Seed < 600; Seed++) {
    RECIPE Recipe = RecipeRandom (Seed, (HAZARDS)(Seed % 3));
    RIG *Rig = RigGenerate (&Recipe);

    CONTEXT ("seed %llu", Seed);
    CheckAgainstModel (Rig);
    CHECK_EQUAL (Rig->Volume.Figures.JournalEntries, Recipe.Entries);
    Deep += Rig->Volume.Figures.TreeLevels >= 5;
    Wrapped += Rig->Volume.Figures.JournalWrapped;
    if (Seed < 60) {
      NeedReplay += ReadsWrongly (Rig, WithoutReplay);
      NeedGenerations += ReadsWrongly (Rig, WithoutGenerations);
    }
    RigFree (Rig);
  }
  CHECK ((Deep >= 20) && (Wrapped >= 10) && (NeedReplay >= 30) && (NeedGenerations >= 30));
}

/// Returns the number of nodes. The journal has more keys than the library sorts at once.
STATIC UINT64
CheckUnderLargeJournal (UINT64 Extents)
{
  RECIPE Recipe = SmallRecipe ();
  UINT64 Nodes;
  RIG *Rig;

  Recipe.Geometry.CacheSize = SIZE_1GB;
  Recipe.Geometry.BackingSize = MODEL_LIMIT;
  Recipe.Geometry.BucketSize = SIZE_64KB;
  Recipe.Geometry.JournalBuckets = 64;
  Recipe.Extents = Extents;
  Recipe.ExtentSize = SECTOR;
  Recipe.LeafKeys = 50;
  Recipe.Entries = 100;
  Recipe.EntryKeys = 1300;
  Rig = RigGenerate (&Recipe);
  CheckAgainstModel (Rig);
  CHECK_EQUAL (Rig->Volume.Figures.JournalKeys, 130000);
  Nodes = Rig->Volume.Figures.Nodes;
  RigFree (Rig);
  return Nodes;
}

/// More leaves than the library keeps at once, and then one leaf under the whole journal.
TEST (LargeTreesAndJournalsMatchTheModel)
{
  CHECK (CheckUnderLargeJournal (30000) > 600);
  CHECK_EQUAL (CheckUnderLargeJournal (50), 1);
}

TEST (WritesMatchTheModel)
{
  for (UINT64 Seed = 1000; Seed < 1100; Seed++) {
    RECIPE Recipe = RecipeRandom (Seed, HazardsWild);
    RIG *Original = RigGenerate (&Recipe);
    RIG *Rig = RigClone (Original);
    UINT8 *Expected = RigContents (Rig);
    UINT8 *Backing = RigBackingContents (Rig);
    UINT64 Block = Recipe.Geometry.BackingBlock;
    UINT8 *Actual;

    CONTEXT ("seed %llu", Seed);
    CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    for (UINT64 Round = 0; Round < 20; Round++) {
      UINT64 Offset = Block * RandomBelow (&Rig->Random, Rig->Size / Block);
      UINTN Length = Block * (1 + RandomBelow (&Rig->Random, MIN (SIZE_32KB, Rig->Size - Offset) / Block));

      FillPattern (10 + Round, Offset, Length, Expected + Offset);
      memcpy (Backing + Offset, Expected + Offset, Length);
      CHECK_OK (VolumeWrite (&Rig->Volume, Offset, Length, Expected + Offset));
      CHECK ((Rig->Cache.Unflushed == NULL) && (Rig->Backing.Unflushed == NULL) && Rig->Volume.Written);
    }
    RigCheckReads (Rig, Expected);
    RigCheckMetadataUnchanged (Rig);

    // Linux may evict a clean copy at any time, so the backing has every write too.
    Actual = RigBackingContents (Rig);
    CHECK (memcmp (Actual, Backing, Rig->Size) == 0);
    CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    CHECK_OK (VolumeDetach (&Rig->Volume));
    RigCheckReads (Rig, Expected);
    free (Actual);
    free (Backing);
    free (Expected);
    RigFree (Rig);
    RigFree (Original);
  }
}

/// Returns how many sectors salvage does not vouch for, and checks that it reads all the others rightly.
STATIC UINT64
CountUncertain (RIG *Rig, CONST UINT8 *Expected)
{
  UINT8 *Actual = MustAllocate (Rig->Size);
  UINT64 Uncertain = 0;
  BCACHE_EXTENT Extent;

  CHECK_OK (VolumeRead (&Rig->Volume, 0, Rig->Size, Actual));
  for (UINT64 Offset = 0; Offset < Rig->Size; Offset += Extent.Length) {
    CHECK_OK (VolumeLookup (&Rig->Volume, Offset, Rig->Size - Offset, &Extent));
    if (Extent.Uncertain) {
      Uncertain += Extent.Length / SECTOR;
      continue;
    }
    for (UINT64 At = Offset; At < Offset + Extent.Length; At += SECTOR) {
      CHECK (memcmp (Actual + At, Expected + At, SECTOR) == 0);
    }
  }
  free (Actual);
  return Uncertain;
}

/// Whichever structure has a flipped bit, the volume is refused or right, and salvage vouches only for what is right.
TEST (DamageIsNeverServed)
{
  UINT64 Partly = 0;

  for (UINT64 Seed = 0; Seed < 600; Seed++) {
    STATIC CONST PART_KIND Kinds[] = { PartEntry, PartGenerations, PartLeafSet, PartInnerSet };
    RECIPE Recipe = RecipeRandom (Seed, HazardsNone);
    RIG *Rig = RigGenerate (&Recipe);
    PART_KIND Kind = Kinds[Seed % ARRAY_SIZE (Kinds)];
    // The newest journal entry is left out: damage there looks like a write that the power cut short.
    INTN Index = -1 - (Kind == PartEntry) - (INTN)(Seed / 4 % 4);
    UINT8 *Expected;
    UINT64 Uncertain;

    CONTEXT ("seed %llu", Seed);
    if (ImagePart (&Rig->Image, Kind, Index) != NULL) {
      MatchCleanCopies (Rig);
      Expected = RigContents (Rig);
      RigCorrupt (Rig, Kind, Index);
      CHECK_EQUAL (RigBoot (Rig), VerdictDirtyWithoutCache);
      Rig->Choice = VolumeChoiceSalvage;
      CHECK_EQUAL (RigBoot (Rig), VerdictSalvage);
      Uncertain = CountUncertain (Rig, Expected);
      Partly += (Uncertain > 0) && (Uncertain < Rig->Size / SECTOR);
      CheckRefusesWrites (Rig);
      free (Expected);
    }
    RigFree (Rig);
  }
  CHECK (Partly > 100);
}

TEST (RequestsAreChecked)
{
  STATIC CONST UINT64 Bad[][2] = { { 1, 4096 },          { 0, 4097 },        { 248 * 1024, 4096 },
                                   { 244 * 1024, 8192 }, { -4096ULL, 8192 }, { 4096, -4096ULL } };
  RECIPE Recipe = SmallRecipe ();
  UINT8 Bytes[SECTOR];
  BCACHE_EXTENT Extent;
  RIG *Rig;

  Recipe.Geometry.BackingBlock = SIZE_4KB;
  for (Recipe.Geometry.State = 2; Recipe.Geometry.State <= 3; Recipe.Geometry.State++) {
    Rig = RigGenerate (&Recipe);
    RigBoot (Rig);
    for (UINTN Index = 0; Index < ARRAY_SIZE (Bad); Index++) {
      CHECK_EQUAL (VolumeRead (&Rig->Volume, Bad[Index][0], Bad[Index][1], Bytes), BcacheBadRequest);
      CHECK_EQUAL (VolumeWrite (&Rig->Volume, Bad[Index][0], Bad[Index][1], Bytes), BcacheBadRequest);
      CHECK_EQUAL (VolumeLookup (&Rig->Volume, Bad[Index][0], Bad[Index][1], &Extent), BcacheBadRequest);
      if (Rig->Volume.Map != NULL) {
        CHECK_EQUAL (BcacheRead (Rig->Volume.Map, Bad[Index][0], Bad[Index][1], Bytes), BcacheBadRequest);
        CHECK_EQUAL (BcacheWrite (Rig->Volume.Map, Bad[Index][0], Bad[Index][1], Bytes), BcacheBadRequest);
        CHECK_EQUAL (BcacheLookup (Rig->Volume.Map, Bad[Index][0], Bad[Index][1], &Extent), BcacheBadRequest);
      }
    }
    CHECK_EQUAL (VolumeRead (&Rig->Volume, 0, SECTOR, Bytes), BcacheBadRequest);
    CHECK_EQUAL (VolumeWrite (&Rig->Volume, SECTOR, SIZE_4KB, Bytes), BcacheBadRequest);
    CHECK_EQUAL (VolumeLookup (&Rig->Volume, 0, 0, &Extent), BcacheBadRequest);
    CHECK_OK (VolumeRead (&Rig->Volume, Rig->Size, 0, Bytes));
    CHECK_OK (VolumeWrite (&Rig->Volume, 0, 0, Bytes));
    CHECK_EQUAL (BcacheReleaseBacking (&Rig->Host, &Rig->BackingMember, BcacheStateClean), BcacheBadRequest);
    CHECK_EQUAL (BcacheReleaseBacking (&Rig->Host, &Rig->CacheMember, BcacheStateNone), BcacheBadSuperblock);
    CHECK_EQUAL (Rig->Cache.Writes + Rig->Backing.Writes, 0);
    RigFree (Rig);
  }
}
