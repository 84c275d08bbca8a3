/** @file
  Trees and generations: the rules that are easy to get wrong, and damage.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

STATIC KEY
DataKey (RIG *Rig, UINT64 Start, UINT64 Sectors)
{
  return MakeKey (0, Start, Sectors, TRUE, ImageAllocateData (&Rig->Image, Sectors));
}

STATIC KEY
Aged (KEY Key, INTN Generations)
{
  Key.Pointer = (Key.Pointer & ~0xFFULL) | (UINT8)(Key.Pointer - Generations);
  return Key;
}

STATIC KEY
Moved (KEY Key, UINT64 End)
{
  Key.Header = (Key.Header & ~(UINT64)LAST_INODE) | ((End == LAST_SECTOR) ? LAST_INODE : 0);
  Key.End = End;
  return Key;
}

/// Finishes a tree of one root over some children.
STATIC VOID
FinishOver (RIG *Rig, CONST KEY *Children, UINTN Count)
{
  FinishByHand (Rig, WriteNode (Rig, PartInnerSet, LAST_SECTOR, Children, Count).Key, 1, NULL, 0);
}

TEST (APointerIsStaleFrom1To128GenerationsBehind)
{
  for (INTN Age = 0; Age < 256; Age++) {
    RIG *Rig = BeginByHand ();
    KEY Older = DataKey (Rig, 16, 16);
    KEY Key = Aged (DataKey (Rig, 20, 4), Age);
    NODE Leaf = WriteNode (Rig, PartLeafSet, LAST_SECTOR, &Older, 1);

    CONTEXT ("age %td", Age);
    ImageAddSet (&Rig->Image, &Leaf, &Key, 1);
    FinishByHand (Rig, Leaf.Key, 0, NULL, 0);
    CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    // A stale key still hides the one beneath it.
    CHECK_EQUAL (ExtentAt (Rig, 20).Place, ((Age >= 1) && (Age <= 128)) ? BcachePlaceBacking : BcachePlaceDirty);
    CHECK_EQUAL (ExtentAt (Rig, 24).CacheOffset, ((Older.Pointer >> 8) + 8) * SECTOR);
    RigFree (Rig);
  }
}

TEST (ALaterLeafMakesAnEarlierKeyStale)
{
  RIG *Rig = BeginByHand ();
  KEY Old = DataKey (Rig, 16, 8);
  KEY New = Moved (Aged (Old, -1), 208);
  KEY Leaves[2];

  Leaves[0] = WriteNode (Rig, PartLeafSet, 100, &Old, 1).Key;
  Leaves[1] = WriteNode (Rig, PartLeafSet, LAST_SECTOR, &New, 1).Key;
  FinishOver (Rig, Leaves, 2);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (ExtentAt (Rig, 16).Place, BcachePlaceBacking);
  CHECK_EQUAL (ExtentAt (Rig, 200).Place, BcachePlaceDirty);
  CHECK_EQUAL (Rig->Volume.Figures.DirtyBytes, 8 * SECTOR);
  RigFree (Rig);
}

/// Linux never looks there, so such a key neither shows nor counts.
TEST (KeysBelowALeafsRangeAreCutOff)
{
  RIG *Rig = BeginByHand ();
  KEY Keys[] = { DataKey (Rig, 20, 4), DataKey (Rig, 98, 4), DataKey (Rig, 200, 4) };
  KEY Leaves[2];

  Leaves[0] = WriteNode (Rig, PartLeafSet, 100, NULL, 0).Key;
  Leaves[1] = WriteNode (Rig, PartLeafSet, LAST_SECTOR, Keys, 3).Key;
  FinishOver (Rig, Leaves, 2);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (Rig->Volume.Figures.LeafKeys, 2);
  CHECK_EQUAL (Rig->Volume.Figures.DirtyBytes, 6 * SECTOR);
  CHECK_EQUAL (ExtentAt (Rig, 20).Place, BcachePlaceBacking);
  CHECK_EQUAL (ExtentAt (Rig, 99).Place, BcachePlaceBacking);
  CHECK_EQUAL (ExtentAt (Rig, 100).CacheOffset, ((Keys[1].Pointer >> 8) + 2) * SECTOR);
  CHECK_EQUAL (ExtentAt (Rig, 200).CacheOffset, (Keys[2].Pointer >> 8) * SECTOR);
  RigFree (Rig);
}

/// Linux drops such a key before it looks at generations, so it can lie on disk until it looks new.
TEST (AnOverwrittenKeyRaisesNoGeneration)
{
  RIG *Rig = BeginByHand ();
  KEY Live = DataKey (Rig, 100, 8);
  KEY First[2] = { Moved (Aged (Live, 200), 24), Live };
  KEY Over = MakeKey (0, 16, 8, FALSE, 0);
  NODE Leaf = WriteNode (Rig, PartLeafSet, LAST_SECTOR, First, 2);

  ImageAddSet (&Rig->Image, &Leaf, &Over, 1);
  FinishByHand (Rig, Leaf.Key, 0, NULL, 0);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (ExtentAt (Rig, 100).Place, BcachePlaceDirty);
  RigFree (Rig);
}

TEST (OnlyTheFirstPointerIsRead)
{
  RIG *Rig = BeginByHand ();
  KEY Keys[2] = { DataKey (Rig, 16, 8), DataKey (Rig, 32, 8) };

  Keys[0].Header |= 7ULL << 60;
  FinishByHand (Rig, WriteNode (Rig, PartLeafSet, LAST_SECTOR, Keys, 2).Key, 0, NULL, 0);
  RigEdit (Rig, PartLeafSet, 0, SetKeys + KeyPointer + 8, 8, MAX_UINT64);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (ExtentAt (Rig, 16).CacheOffset, (Keys[0].Pointer >> 8) * SECTOR);
  CHECK_EQUAL (ExtentAt (Rig, 32).CacheOffset, (Keys[1].Pointer >> 8) * SECTOR);
  RigFree (Rig);
}

TEST (AmongEqualChildrenTheLatestSetAndItsFirstKeyWin)
{
  RIG *Rig = BeginByHand ();
  KEY Data[3];
  KEY Leaves[3];
  NODE Root;

  for (UINTN Index = 0; Index < 3; Index++) {
    Data[Index] = DataKey (Rig, 16, 8);
    Leaves[Index] = WriteNode (Rig, PartLeafSet, LAST_SECTOR, &Data[Index], 1).Key;
  }
  Root = WriteNode (Rig, PartInnerSet, LAST_SECTOR, Leaves, 1);
  ImageAddSet (&Rig->Image, &Root, Leaves + 1, 2);
  FinishByHand (Rig, Root.Key, 1, NULL, 0);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (ExtentAt (Rig, 16).CacheOffset, (Data[1].Pointer >> 8) * SECTOR);
  RigFree (Rig);
}

TEST (AnExtentInsideAMetadataBucketIsReadOnly)
{
  for (UINTN Round = 0; Round < 16; Round++) {
    RIG *Rig = BeginByHand ();
    IMAGE *Image = &Rig->Image;
    UINT64 Buckets[] = { Image->FirstBucket, Image->UuidBucket, Image->GenerationBucket, Image->BucketCount - 1 };
    BOOLEAN Dirty = (Round & 4) != 0;
    UINTN InJournal = (Round & 8) != 0;
    KEY Key = MakeKey (0, 16, 1, Dirty, ImagePointer (Image, Buckets[Round % 4] * 16));
    UINT8 Bytes[SECTOR];

    CONTEXT ("round %zu", Round);
    FinishByHand (Rig, WriteNode (Rig, PartLeafSet, LAST_SECTOR, &Key, 1 - InJournal).Key, 0, &Key, InJournal);
    CHECK_BOOT (Rig, VerdictReadOnly, BcacheExtentInMetadata);
    CheckRefusesWrites (Rig);
    // Metadata is never served as data.
    if (Dirty) {
      CHECK_EQUAL (VolumeRead (&Rig->Volume, 0, SECTOR, Bytes), BcacheExtentInMetadata);
    } else {
      RigCheckReads (Rig, NULL);
    }
    RigFree (Rig);
  }
}

/// Neighbours are read in one piece, also across buckets, but never on into metadata.
TEST (AnExtentIsNotJoinedToANeighbourInsideMetadata)
{
  RIG *Rig = BeginByHand ();
  IMAGE *Image = &Rig->Image;
  UINT64 NodeSector = (Image->BucketCount - 1) * 16;
  UINT8 Bytes[3 * SECTOR];
  KEY Keys[] = { MakeKey (0, 16, 1, TRUE, ImagePointer (Image, NodeSector - 17)),
                 MakeKey (0, 17, 16, TRUE, ImagePointer (Image, NodeSector - 16)),
                 MakeKey (0, 33, 1, TRUE, ImagePointer (Image, NodeSector)) };

  FinishByHand (Rig, WriteNode (Rig, PartLeafSet, LAST_SECTOR, Keys, 3).Key, 0, NULL, 0);
  CHECK_BOOT (Rig, VerdictReadOnly, BcacheExtentInMetadata);
  CHECK_OK (VolumeRead (&Rig->Volume, 0, sizeof (Bytes), Bytes));
  CHECK_OK (VolumeRead (&Rig->Volume, 16 * SECTOR, SECTOR, Bytes));
  CHECK_EQUAL (VolumeRead (&Rig->Volume, 15 * SECTOR, sizeof (Bytes), Bytes), BcacheExtentInMetadata);
  RigFree (Rig);
}

TEST (AZeroedGenerationBucket)
{
  RECIPE Recipe = SmallRecipe ();

  Recipe.Geometry.CacheSize = 64 * SIZE_1MB;
  for (INTN Link = 0; Link < 4; Link++) {
    RIG *Rig = RigGenerate (&Recipe);

    RigErase (Rig, PartGenerations, Link);
    CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheBadGenerations);

    // The data's generations are in the first link.
    MatchCleanCopies (Rig);
    Rig->Choice = VolumeChoiceSalvage;
    CHECK_BOOT (Rig, VerdictSalvage, BcacheBadGenerations);
    CHECK_EQUAL (ExtentAt (Rig, 16 + RigFind (Rig, BcachePlaceDirty) / SECTOR).Uncertain, Link == 0);
    RigCheckReads (Rig, NULL);
    RigFree (Rig);
  }
}

TEST (ACorruptLeafWithADirtyBacking)
{
  RIG *Rig = DirtyPair ();

  RigCorrupt (Rig, PartLeafSet, 1);
  for (VOLUME_CHOICE Choice = VolumeChoiceNone; Choice <= VolumeChoiceRunUncached; Choice++) {
    Rig->Choice = Choice;
    CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheBadNode);
    CHECK (!VolumeIsReadable (&Rig->Volume));
    CheckRefusesWrites (Rig);
  }
  RigFree (Rig);
}

TEST (ACorruptLeafWithACleanBacking)
{
  for (BCACHE_MODE Mode = BcacheModeWritethrough; Mode <= BcacheModeNone; Mode++) {
    RIG *Rig = SmallPair (BcacheStateClean, Mode);
    UINT8 *Expected = RigContents (Rig);

    RigCorrupt (Rig, PartLeafSet, 1);
    if (Mode == BcacheModeWriteback) {
      CHECK_BOOT (Rig, VerdictNeedsConsent, BcacheBadNode);
      CheckRefusesWrites (Rig);
      Rig->Choice = VolumeChoiceRunUncached;
    }
    CHECK_BOOT (Rig, VerdictDegraded, BcacheBadNode);
    FillPattern (10, 0, SIZE_64KB, Expected);
    CHECK_OK (VolumeWrite (&Rig->Volume, 0, SIZE_64KB, Expected));

    // Even if the damage was a passing one, the cache counts no more.
    RigCorrupt (Rig, PartLeafSet, 1);
    CHECK_BOOT (Rig, VerdictUncached, BcacheOk);
    RigCheckReads (Rig, Expected);
    free (Expected);
    RigFree (Rig);
  }
}

TEST (EachFieldOfANodeIsChecked)
{
  STATIC CONST struct {
    PART_KIND Kind;
    BCACHE_STATUS Status;
    UINTN Offset;
    UINTN Size;
    UINT64 Value;
  } Edits[] = {
    { PartLeafSet, BcacheBadNode, 8, 8, 0 },
    { PartLeafSet, BcacheBadNode, SetVersion, 4, 2 },
    { PartLeafSet, BcacheBadNode, KeyWords, 4, 29 },
    { PartLeafSet, BcacheBadNode, KeyWords, 4, MAX_UINT32 },
    { PartLeafSet, BcacheBadNode, SetKeys + KeyEnd, 8, 120 },               // Out of order.
    { PartLeafSet, BcacheBadNode, SetKeys + 9 * KeySize + KeyEnd, 8, 400 }, // Past the leaf.
    { PartLeafSet, BcacheBadNode, SetKeys + KeyPointer, 8, 4096 << 8 },
    { PartLeafSet, BcacheBadNode, SetKeys + KeyPointer, 8, (1600 + 15) << 8 },
    { PartInnerSet, BcacheBadNode, SetIdentity, 8, 0 },
    { PartInnerSet, BcacheBadNode, KeyWords, 4, 11 },
    { PartInnerSet, BcacheBadNode, SetKeys + KeyEnd, 8, 300 },
    { PartInnerSet, BcacheBadNode, SetKeys + KeyPointer, 8, PLACEHOLDER },
    { PartInnerSet, BcacheBadNode, SetKeys + 4, 1, 0x10 }, // Dirty.
    { PartInnerSet, BcacheBadTree, KeyWords, 4, 0 },
    { PartInnerSet, BcacheBadTree, KeyWords, 4, 9 }, // The last child is missing.
  };

  for (UINTN Index = 0; Index < ARRAY_SIZE (Edits); Index++) {
    RIG *Rig = DirtyPair ();

    CONTEXT ("edit %zu", Index);
    RigEdit (Rig, Edits[Index].Kind, 0, Edits[Index].Offset, Edits[Index].Size, Edits[Index].Value);
    CHECK_BOOT (Rig, VerdictDirtyWithoutCache, Edits[Index].Status);
    RigFree (Rig);
  }
}

TEST (ASetIsLostBetweenTwoOthers)
{
  RECIPE Recipe = SmallRecipe ();
  RIG *Rig;

  Recipe.LaterSets = 2;
  Rig = RigGenerate (&Recipe);
  RigErase (Rig, PartLeafSet, 1);
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheBadNode);
  RigFree (Rig);
}

TEST (CyclesAndSharedNodesEndQuickly)
{
  RIG *Rig = BeginByHand ();
  NODE Node = ImageBeginNode (&Rig->Image, PartInnerSet, LAST_INODE, LAST_SECTOR);
  KEY Children[200];
  KEY Below;

  ImageAddSet (&Rig->Image, &Node, &Node.Key, 1);
  FinishByHand (Rig, Node.Key, BCACHE_LIMIT_TREE_LEVELS - 1, NULL, 0);
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheBadTree);
  CHECK (Rig->Cache.Reads < 25);
  RigFree (Rig);

  // Seven levels with 200 ways to one child: 200^7 paths.
  Rig = BeginByHand ();
  Below = WriteNode (Rig, PartLeafSet, LAST_SECTOR, NULL, 0).Key;
  for (UINTN Level = 1; Level < BCACHE_LIMIT_TREE_LEVELS; Level++) {
    for (UINTN Index = 0; Index < ARRAY_SIZE (Children); Index++) {
      Children[Index] = Moved (Below, (Index + 1 == ARRAY_SIZE (Children)) ? LAST_SECTOR : 17 + Index);
    }
    Below = WriteNode (Rig, PartInnerSet, LAST_SECTOR, Children, ARRAY_SIZE (Children)).Key;
    ImageWriteTables (&Rig->Image);
    Rig->Image.OldestSequence = Rig->Image.Sequence;
    FinishByHand (Rig, Below, Level, NULL, 0);
    for (Rig->Choice = VolumeChoiceNone; Rig->Choice <= VolumeChoiceSalvage; Rig->Choice++) {
      Rig->Cache.Reads = 0;
      RigBoot (Rig);
      CHECK_EQUAL (Rig->Volume.Cause, BcacheBadTree);
      CHECK (Rig->Cache.Reads < 60);
    }
  }
  RigFree (Rig);
}

TEST (TheGenerationChainLoops)
{
  RECIPE Recipe = SmallRecipe ();
  RIG *Rig;

  Recipe.Geometry.CacheSize = 64 * SIZE_1MB;
  Rig = RigGenerate (&Recipe);
  RigEdit (Rig, PartGenerations, 1, 32, 8, Rig->Image.GenerationBucket);
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheBadGenerations);
  RigFree (Rig);
}
