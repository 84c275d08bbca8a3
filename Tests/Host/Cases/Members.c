/** @file
  Superblocks and pairing: the troubles with drives that bcache users have met.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

TEST (ACacheIsReformattedOverAnOldOne)
{
  RIG *Rig = DirtyPair ();
  RECIPE Recipe = SmallRecipe ();
  UINT8 OldBacking[SIZE_4KB];
  IMAGE New;

  // A new set UUID, and the old journal, nodes and data still in place.
  DrivePeek (&Rig->Backing, SIZE_4KB, SIZE_4KB, OldBacking);
  Recipe.Geometry.Seed = 2;
  ImageBegin (&New, &Recipe.Geometry, &Rig->Cache.Store, &Rig->Backing.Store, FALSE);
  ImageFree (&New);
  RigEdit (Rig, PartBackingSuperblock, 0, SuperFlags, 8, (UINT64)BcacheStateDirty << 61);
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheNeverRun);

  ImageBegin (&New, &Recipe.Geometry, &Rig->Cache.Store, &Rig->Backing.Store, TRUE);
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheNoJournal);

  // It runs. Its root and its one entry are followed by the old cache's sets and entries.
  ImageFree (&Rig->Image);
  Rig->Image = New;
  FinishByHand (Rig, WriteNode (Rig, PartLeafSet, LAST_SECTOR, NULL, 0).Key, 0, NULL, 0);
  memset (Rig->Homes, 0, Rig->Size / SECTOR * sizeof (HOME));
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (Rig->Volume.Figures.JournalEntries, 1);
  RigCheckReads (Rig, NULL);

  DrivePoke (&Rig->Backing, SIZE_4KB, SIZE_4KB, OldBacking);
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheCacheAbsent);
  RigFree (Rig);
}

TEST (AnOldCacheReturnsToADetachedOrStaleBacking)
{
  for (UINTN Round = 0; Round < 4; Round++) {
    RIG *Rig = SmallPair (BcacheStateClean, BcacheModeWritethrough);
    UINT8 *Expected = MustAllocate (Rig->Size);

    FillPattern (10, 0, Rig->Size, Expected);
    if (Round < 2) {
      // Linux did it, and kept the device UUID.
      RigEdit (Rig, PartBackingSuperblock, 0, SuperFlags, 8, (UINT64)(Round * BcacheStateStale) << 61);
    }
    Rig->WithoutCache = Round != 2;
    RigBoot (Rig);
    if (Round == 2) {
      CHECK_OK (VolumeDetach (&Rig->Volume));
    }
    CHECK_OK (VolumeWrite (&Rig->Volume, 0, Rig->Size, Expected));
    Rig->WithoutCache = FALSE;
    Rig->Cache.Reads = 0;
    CHECK_BOOT (Rig, VerdictUncached, BcacheOk);
    RigCheckReads (Rig, Expected);
    CHECK_EQUAL (Rig->Cache.Reads, 1);
    if (Round == 3) {
      // Linux attaches it again, writes "clean", and is reset before it has retired the old slot.
      RigEdit (Rig, PartBackingSuperblock, 0, SuperFlags, 8, (UINT64)BcacheStateClean << 61);
      CHECK_BOOT (Rig, VerdictDegraded, BcacheNotListed);
      RigCheckReads (Rig, Expected);
    }
    free (Expected);
    RigFree (Rig);
  }
}

TEST (ReadingWithoutTheCacheLeavesTheBackingClean)
{
  RIG *Rig = SmallPair (BcacheStateClean, BcacheModeWritethrough);

  Rig->WithoutCache = TRUE;
  CHECK_BOOT (Rig, VerdictDegraded, BcacheCacheAbsent);
  RigCheckReads (Rig, NULL);
  Rig->WithoutCache = FALSE;
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (Rig->Backing.Writes, 0);
  RigFree (Rig);
}

TEST (ACloneLiesBesideItsOriginal)
{
  for (UINTN Round = 0; Round < 3; Round++) {
    RIG *Rig = DirtyPair ();
    RIG *Copy = RigClone (Rig);
    BCACHE_MEMBER *Clone = (Round == 0) ? &Copy->BackingMember : &Copy->CacheMember;
    BCACHE_MEMBER *Members[] = { &Rig->CacheMember, &Rig->BackingMember, Clone };

    if (Round == 2) {
      // Another device UUID, in the same set.
      RigEdit (Copy, PartCacheSuperblock, 0, SuperDeviceUuid, 8, 1);
    }
    RigBoot (Copy);
    CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    CHECK (!VolumeIsOutdated (&Rig->Volume, Members, 2) && VolumeIsOutdated (&Rig->Volume, Members, 3));
    for (UINTN Head = 1; Head < 3; Head++) {
      CHECK_EQUAL (VolumeIsHeadedBy (Members[Head], Members, 3), (Head == 1) || (Round == 0));
      VolumeClose (&Rig->Volume);
      VolumeOpen (&Rig->Volume, &Rig->Host, Members[Head], Members, 3, VolumeChoiceSalvage);
      CHECK_EQUAL (VerdictOf (Rig), VerdictUnsupported);
      CHECK_EQUAL (Rig->Volume.Cause, BcacheDuplicate);
      CHECK_EQUAL (VolumeRead (&Rig->Volume, 0, 0, NULL), BcacheNotAllowed);
      CheckRefusesWrites (Rig);
      if (Head == 1) {
        CHECK (!VolumeIsOutdated (&Rig->Volume, Members, 3) && VolumeIsOutdated (&Rig->Volume, Members, 2));
      }
    }
    RigFree (Copy);
    RigFree (Rig);
  }
}

TEST (MembersArriveOneByOne)
{
  RIG *Rig = DirtyPair ();
  BCACHE_MEMBER *Members[] = { &Rig->CacheMember, &Rig->BackingMember };

  Rig->WithoutCache = TRUE;
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheCacheAbsent);
  CHECK (!VolumeIsOutdated (&Rig->Volume, Members + 1, 1) && VolumeIsOutdated (&Rig->Volume, Members, 2));
  VolumeOpen (&Rig->Volume, &Rig->Host, Members[0], Members, 1, VolumeChoiceNone);
  CHECK_EQUAL (VerdictOf (Rig), VerdictCacheOnly);
  CHECK (VolumeIsHeadedBy (Members[0], Members, 1) && !VolumeIsHeadedBy (Members[0], Members, 2));
  CHECK (!VolumeIsOutdated (&Rig->Volume, Members, 1) && VolumeIsOutdated (&Rig->Volume, Members, 2));
  RigFree (Rig);
}

TEST (OnlyAMatchingPairOpens)
{
  RIG *Rig = DirtyPair ();
  BCACHE_FIGURES Figures;
  BCACHE_MAP *Map;

  RigEdit (Rig, PartCacheSuperblock, 0, SuperSetUuid + 15, 1, ~Rig->Image.SetUuid[15]);
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheCacheAbsent);
  CHECK_EQUAL (
    BcacheOpenMap (&Rig->Host, &Rig->CacheMember, &Rig->BackingMember, 0, &Figures, &Map), BcacheCacheAbsent);
  CHECK_EQUAL (BcacheOpenMap (&Rig->Host, &Rig->BackingMember, &Rig->CacheMember, 0, &Figures, &Map), BcacheBadRequest);
  RigFree (Rig);
}

TEST (JunkFeatureBitsCountOnlyInVersion5)
{
  for (UINT64 Version = 0; Version <= 6; Version++) {
    for (UINTN Field = SuperCompatible; (Field <= SuperReadOnly) && (Version != 2); Field += 8) {
      RIG *Rig = DirtyPair ();
      PART_KIND Kind =
        ((Version == 0) || (Version == 3) || (Version == 5)) ? PartCacheSuperblock : PartBackingSuperblock;

      CONTEXT ("version %llu, field %zu", Version, Field);
      RigEdit (Rig, Kind, 0, SuperVersion, 8, Version);
      // Version 1 has no data offset either.
      RigEdit (Rig, PartBackingSuperblock, 0, SuperCount, 8, ((Version == 4) || (Version == 6)) ? 16 : 0xBAD);
      CHECK_BOOT (Rig, VerdictCached, BcacheOk);
      RigEdit (Rig, Kind, 0, Field, 8, 0xDEADBEEF00000007);
      if (Version == 5) {
        CHECK_BOOT (Rig, VerdictUnsupported, BcacheUnknownFeature);
      } else {
        CHECK_BOOT (Rig, VerdictCached, BcacheOk);
        RigCheckReads (Rig, NULL);
      }
      RigFree (Rig);
    }
  }
}

TEST (BothLargeBucketEncodings)
{
  RECIPE Recipe = SmallRecipe ();
  RIG *Rig;

  Recipe.Geometry.BucketSize = 64 * SIZE_1MB;
  Recipe.Geometry.CacheSize = 128 * Recipe.Geometry.BucketSize;
  Recipe.Geometry.LogBuckets = TRUE;
  Rig = RigGenerate (&Recipe);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  RigCheckReads (Rig, NULL);

  // The obsolete one keeps the high 16 bits behind the journal's bucket numbers.
  RigEdit (Rig, PartCacheSuperblock, 0, SuperIncompatible, 8, 1);
  RigEdit (Rig, PartCacheSuperblock, 0, SuperBucket, 2, 0);
  RigEdit (Rig, PartCacheSuperblock, 0, 208 + 256 * 8, 2, 2);
  CHECK_BOOT (Rig, VerdictReadOnly, BcacheObsoleteLayout);
  RigCheckReads (Rig, NULL);
  CheckRefusesWrites (Rig);
  RigFree (Rig);
}

TEST (BlockSizesOfNothing8KibOrNoPowerOfTwo)
{
  STATIC CONST UINT64 Sectors[] = { 0, 16, 3, 6, 0x8000 };

  for (UINTN Index = 0; Index < ARRAY_SIZE (Sectors); Index++) {
    RIG *Rig = DirtyPair ();

    RigEdit (Rig, PartCacheSuperblock, 0, SuperBlock, 2, Sectors[Index]);
    CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheBadBlockSize);
    RigEdit (Rig, PartCacheSuperblock, 0, SuperBlock, 2, 1);
    RigEdit (Rig, PartBackingSuperblock, 0, SuperBlock, 2, Sectors[Index]);
    CHECK_BOOT (Rig, VerdictUnsupported, BcacheBadBlockSize);
    RigFree (Rig);
  }
}

/// Every combination of the two superblocks' block sizes and the two drives' sector sizes.
TEST (AllPairingsOf512And4096)
{
  for (UINTN Bits = 0; Bits < 16; Bits++) {
    RECIPE Recipe = SmallRecipe ();
    GEOMETRY *Plan = &Recipe.Geometry;
    RIG *Rig;

    CONTEXT ("pairing %zu", Bits);
    Plan->CacheBlock = (Bits & 1) ? 4096 : 512;
    Plan->BackingBlock = (Bits & 2) ? 4096 : 512;
    Rig = RigGenerate (&Recipe);
    Rig->Cache.Device.BlockSize = (Bits & 4) ? 4096 : 512;
    Rig->Backing.Device.BlockSize = (Bits & 8) ? 4096 : 512;
    if (Plan->BackingBlock < Rig->Backing.Device.BlockSize) {
      CHECK_BOOT (Rig, VerdictUnsupported, BcacheBadBlockSize);
    } else if ((Plan->CacheBlock < Rig->Cache.Device.BlockSize) || (Plan->BackingBlock < Plan->CacheBlock)) {
      CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheBadBlockSize);
    } else {
      UINT8 *Expected = RigContents (Rig);

      CHECK_BOOT (Rig, VerdictCached, BcacheOk);
      FillPattern (10, 0, SIZE_64KB, Expected);
      CHECK_OK (VolumeWrite (&Rig->Volume, 0, SIZE_64KB, Expected));
      RigCheckReads (Rig, Expected);
      free (Expected);
    }
    RigFree (Rig);
  }
}

/// No known writer does this, but nothing in the format forbids it.
TEST (AnExtentCoversPartOfABlock)
{
  RECIPE Recipe = SmallRecipe ();
  UINT8 *Expected;
  RIG *Rig;
  KEY Key;

  Recipe.Geometry.CacheBlock = Recipe.Geometry.BackingBlock = SIZE_4KB;
  Rig = RigBegin (&Recipe.Geometry);
  Key = MakeKey (0, 16 + 3, 10, TRUE, ImageAllocateData (&Rig->Image, 16) + (5 << 8));
  for (UINT64 Index = 0; Index < 10; Index++) {
    Rig->Homes[3 + Index] = (HOME){ (Key.Pointer >> 8) + Index, BcachePlaceDirty };
  }
  FinishByHand (Rig, WriteNode (Rig, PartLeafSet, LAST_SECTOR, &Key, 1).Key, 0, NULL, 0);
  Expected = RigContents (Rig);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  FillPattern (10, 0, SIZE_4KB, Expected);
  CHECK_OK (VolumeWrite (&Rig->Volume, 0, SIZE_4KB, Expected));
  RigCheckReads (Rig, Expected);
  CHECK_OK (VolumeDetach (&Rig->Volume));
  RigCheckReads (Rig, Expected);
  free (Expected);
  RigFree (Rig);
}

TEST (OneDirtyKeyPastTheBackingsEndIsNoticed)
{
  for (UINTN InJournal = 0; InJournal <= 1; InJournal++) {
    RIG *Rig = BeginByHand ();
    KEY Key = MakeKey (0, (Rig->Backing.Device.Size / SECTOR) - 1, 2, TRUE, ImageAllocateData (&Rig->Image, 2));

    FinishByHand (Rig, WriteNode (Rig, PartLeafSet, LAST_SECTOR, &Key, 1 - InJournal).Key, 0, &Key, InJournal);
    CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheDirtyPastEnd);
    RigFree (Rig);
  }
}

TEST (AMemberIsTruncated)
{
  RIG *Rig = DirtyPair ();
  UINT64 Whole = Rig->Backing.Device.Size;

  Rig->Backing.Device.Size = Whole / 2;
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheDirtyPastEnd);
  Rig->Backing.Device.Size = 16 * SECTOR;
  CHECK_BOOT (Rig, VerdictUnsupported, BcacheTruncated);
  Rig->Backing.Device.Size = 15 * SECTOR;
  CHECK_EQUAL (RigBoot (Rig), VerdictNotClaimed);

  // The last bucket holds the first leaf.
  Rig->Backing.Device.Size = Whole;
  Rig->Cache.Device.Size -= Rig->Image.Geometry.BucketSize;
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheTruncated);
  Rig->Choice = VolumeChoiceSalvage;
  CHECK_BOOT (Rig, VerdictSalvage, BcacheTruncated);
  CHECK (ExtentAt (Rig, 16).Uncertain && !ExtentAt (Rig, 500).Uncertain);
  RigFree (Rig);

  // Nothing is lost where only clean data lies past the end.
  Rig = SmallPair (BcacheStateClean, BcacheModeWritethrough);
  Rig->Backing.Device.Size = Whole / 2;
  Rig->Size -= Whole / 2;
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  RigCheckReads (Rig, NULL);
  RigFree (Rig);
}

/// A table from the disk's earlier life neither hides the superblock nor shows in the volume, and is left alone.
TEST (AStaleOuterGpt)
{
  RIG *Rig = DirtyPair ();
  UINT8 Table[SIZE_4KB] = { [450] = 0xEE, [510] = 0x55, 0xAA, 'E', 'F', 'I', ' ', 'P', 'A', 'R', 'T' };
  UINT8 After[SIZE_4KB];

  DrivePoke (&Rig->Backing, 0, sizeof (Table), Table);
  DrivePoke (&Rig->Cache, 0, sizeof (Table), Table);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  RigCheckReads (Rig, NULL);
  CHECK_OK (VolumeDetach (&Rig->Volume));
  DrivePeek (&Rig->Backing, 0, sizeof (After), After);
  CHECK (memcmp (Table, After, sizeof (Table)) == 0);
  RigFree (Rig);
}

TEST (EachFieldOfASuperblockIsChecked)
{
  STATIC CONST struct {
    PART_KIND Kind;
    BCACHE_STATUS Status;
    UINTN Offset;
    UINTN Size;
    UINT64 Value;
  } Edits[] = {
    { PartBackingSuperblock, BcacheNotBcache, 24, 1, 0 },
    { PartBackingSuperblock, BcacheNotBcache, SuperVersion, 8, 7 }, // bcachefs
    { PartBackingSuperblock, BcacheUnknownVersion, SuperVersion, 8, 2 },
    { PartBackingSuperblock, BcacheBadSuperblock, 8, 8, 9 },
    { PartBackingSuperblock, BcacheBadSuperblock, SuperVersion, 8, 4 }, // With a data offset of 0.
    { PartBackingSuperblock, BcacheUnknownFeature, SuperFlags, 1, 4 },
    { PartCacheSuperblock, BcacheBadSuperblock, SuperCount, 8, 127 },
    { PartCacheSuperblock, BcacheTruncated, SuperCount, 8, 257 },
    { PartCacheSuperblock, BcacheBadSuperblock, SuperBucket, 2, 0 },
    { PartCacheSuperblock, BcacheBadSuperblock, SuperBucket, 2, 4 },
    { PartCacheSuperblock, BcacheBadSuperblock, SuperBucket, 2, 12 },
    { PartCacheSuperblock, BcacheBadSuperblock, 196, 2, 9 },
    { PartCacheSuperblock, BcacheBadSuperblock, 198, 2, 1 },
    { PartCacheSuperblock, BcacheBadSuperblock, 204, 2, 0 },
    { PartCacheSuperblock, BcacheBadSuperblock, 206, 2, 257 },
    { PartCacheSuperblock, BcacheBadSuperblock, 216, 8, 99 },
  };

  for (UINTN Index = 0; Index < ARRAY_SIZE (Edits); Index++) {
    RIG *Rig = DirtyPair ();

    CONTEXT ("edit %zu", Index);
    RigEdit (Rig, Edits[Index].Kind, 0, Edits[Index].Offset, Edits[Index].Size, Edits[Index].Value);
    RigBoot (Rig);
    CHECK_EQUAL (
      ((Edits[Index].Kind == PartCacheSuperblock) ? Rig->CacheMember : Rig->BackingMember).Status, Edits[Index].Status);
    CHECK (!VolumeIsReadable (&Rig->Volume));
    RigFree (Rig);
  }
  for (PART_KIND Kind = PartCacheSuperblock; Kind <= PartBackingSuperblock; Kind++) {
    RIG *Rig = DirtyPair ();

    DrivePoke ((Kind == PartCacheSuperblock) ? &Rig->Cache : &Rig->Backing, SIZE_4KB + SuperLabel, 1, "X");
    CHECK_BOOT (
      Rig, (Kind == PartCacheSuperblock) ? VerdictDirtyWithoutCache : VerdictUnsupported, BcacheBadSuperblock);
    RigFree (Rig);
  }
}
