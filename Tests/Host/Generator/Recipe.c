/** @file
  Generates trees and journals.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Recipe.h"

#include <stdlib.h>

typedef struct {
  CONST RECIPE *Recipe;
  IMAGE *Image;
  PAINT Paint;
  VOID *Context;
  UINT64 Block;  ///< Sectors in a block of the volume.
  UINT64 Blocks; ///< In the volume.
  UINT64 MostBlocks;
} WORK;

/// Whether a key counts; and if so, whether Linux is sure to see its pointer and learn the generation from it.
typedef enum {
  KeyDead,
  KeyMayBeHidden,
  KeySeen
} KEY_ROLE;

STATIC UINT64
Below (WORK *Work, UINT64 Limit)
{
  return RandomBelow (&Work->Image->Random, Limit);
}

STATIC BOOLEAN
Hazard (WORK *Work, UINT64 OneIn)
{
  return (Work->Recipe->Hazards != HazardsNone) && (Below (Work, OneIn) == 0);
}

STATIC UINT64
BucketOf (CONST IMAGE *Image, UINT64 Pointer)
{
  return (Pointer >> 8) * SECTOR / Image->Geometry.BucketSize;
}

/// Leaves the generation buckets behind this pointer.
STATIC VOID
Lag (WORK *Work, UINT64 Pointer)
{
  Work->Image->Recorded[BucketOf (Work->Image, Pointer)] = (UINT8)(Pointer - 1 - Below (Work, 3));
}

STATIC UINT64
StalePointer (WORK *Work)
{
  IMAGE *Image = Work->Image;
  BOOLEAN Wild = Work->Recipe->Hazards == HazardsWild;
  UINT64 Sectors = Image->Geometry.BucketSize / SECTOR;
  UINT64 Bucket = Image->FirstDataBucket + Below (Work, Image->NextDataSector / Sectors - Image->FirstDataBucket + 4);
  UINT64 Age = 1 + Below (Work, 3);

  if (Wild && (Below (Work, 4) == 0)) {
    Bucket = Image->LastNodeBucket - 1 - Below (Work, 2);
  } else if (Wild && (Below (Work, 4) == 0)) {
    Bucket = Image->UuidBucket;
    Age = 127 + Below (Work, 2);
  }
  return ((Bucket * Sectors) << 8) | (UINT8)(Image->Generation[Bucket] - Age);
}

STATIC KEY
NewKey (WORK *Work, UINT64 Inode, UINT64 FirstBlock, UINT64 Blocks, KEY_ROLE Role)
{
  UINT64 Sectors = Blocks * Work->Block;
  BOOLEAN Dirty = Below (Work, 100) < Work->Recipe->DirtyPercent;
  BOOLEAN Wild = Work->Recipe->Hazards == HazardsWild;
  UINT64 CacheSector = 0;
  UINT64 Pointer;
  KEY Key;

  if (Hazard (Work, 4)) {
    UINT64 Kind = Below (Work, 4);

    Pointer = (Kind == 0) ? 0 : ((Kind == 1) ? PLACEHOLDER | (UINT8)Below (Work, 256) : StalePointer (Work));
    Dirty = Dirty && Wild;
  } else {
    Pointer = ImageAllocateData (Work->Image, Sectors);
    CacheSector = Pointer >> 8;
    if ((Role == KeySeen) && Hazard (Work, 4)) {
      Lag (Work, Pointer);
    }
  }
  Key = MakeKey (Inode, Work->Recipe->Geometry.DataOffset + FirstBlock * Work->Block, Sectors, Dirty, Pointer);
  if (Wild && (Below (Work, 8) == 0)) {
    Key.Header |= 1ULL << 56; // A checksum type adds no words.
  }
  if ((Role != KeyDead) && (Inode == Work->Recipe->Geometry.Inode)) {
    Work->Paint (Work->Context, FirstBlock * Work->Block, Sectors, CacheSector, Dirty);
  }
  return Key;
}

STATIC UINT64
NewLength (WORK *Work, UINT64 Room)
{
  UINT64 Most = MIN (Work->MostBlocks, Room);

  return (Work->Recipe->VarySizes && (Below (Work, 3) != 0)) ? 1 + Below (Work, Most) : Most;
}

/// Makes up to Count sorted keys that do not overlap, within blocks First to End. Returns how many.
STATIC UINTN
Scatter (WORK *Work, KEY *Keys, UINT64 Count, UINT64 Inode, UINT64 First, UINT64 End, KEY_ROLE Role)
{
  Count = MIN (Count, End - First);
  for (UINT64 Index = 0; Index < Count; Index++) {
    UINT64 Start = First + (End - First) * Index / Count;
    UINT64 Room = First + (End - First) * (Index + 1) / Count - Start;
    UINT64 Blocks = NewLength (Work, Room);

    Start += Below (Work, Room - Blocks + 1);
    if (Hazard (Work, 32)) {
      Keys[Index] = MakeKey (Inode, Work->Recipe->Geometry.DataOffset + (Start + Blocks) * Work->Block, 0, FALSE, 0);
    } else {
      Keys[Index] = NewKey (Work, Inode, Start, Blocks, Role);
    }
  }
  return Count;
}

STATIC KEY
WriteLeaf (WORK *Work, UINT64 Index, UINT64 Leaves)
{
  CONST RECIPE *Recipe = Work->Recipe;
  UINT64 Inode = Recipe->Geometry.Inode;
  UINT64 First = Work->Blocks * Index / Leaves;
  UINT64 End = Work->Blocks * (Index + 1) / Leaves;
  UINT64 Wanted = Recipe->Extents * (Index + 1) / Leaves - Recipe->Extents * Index / Leaves;
  BOOLEAN Last = Index + 1 == Leaves;
  UINT64 Bound = Last ? LAST_SECTOR : Recipe->Geometry.DataOffset + End * Work->Block;
  NODE Node = ImageBeginNode (Work->Image, PartLeafSet, Last ? LAST_INODE : Inode, Bound);
  KEY *Keys = MustAllocate ((Wanted + 8) * sizeof (KEY));

  for (UINT64 Set = 0; Set <= Recipe->LaterSets; Set++) {
    KEY_ROLE Role = (Set == Recipe->LaterSets) ? KeySeen : KeyMayBeHidden;
    UINTN Count = 0;

    if ((Index == 0) && (Inode > 0) && Hazard (Work, 1)) {
      Count += Scatter (Work, Keys, 3, Inode - 1, 0, Work->Blocks, Role);
    }
    Count += Scatter (Work, Keys + Count, (Set == 0) ? Wanted : Wanted / 4 + 1, Inode, First, End, Role);
    if (Last && Hazard (Work, 1)) {
      Count += Scatter (Work, Keys + Count, 3, Inode + 1, 0, Work->Blocks, Role);
    }
    ImageAddSet (Work->Image, &Node, Keys, Count);
  }
  free (Keys);
  return Node.Key;
}

/// Writes a parent. One child may have had a forerunner, which a later set frees and replaces.
STATIC KEY
WriteInner (WORK *Work, KEY *Children, UINTN Count)
{
  IMAGE *Image = Work->Image;
  KEY Last = Children[Count - 1];
  NODE Node = ImageBeginNode (Image, PartInnerSet, Last.Header & LAST_INODE, Last.End);
  UINTN Index = Below (Work, Count);
  KEY Later[2] = { { 0 }, Children[Index] };
  NODE Freed;

  if (Hazard (Work, 2)) {
    Lag (Work, Children[Index].Pointer);
  }
  if ((Image->NodeSize < 2 * Image->Geometry.CacheBlock) || !Hazard (Work, 2)) {
    ImageAddSet (Image, &Node, Children, Count);
    return Node.Key;
  }

  // At another position, as coalescing leaves it, nothing but its generation tells that it is gone.
  Freed = ImageBeginNode (Image, PartFreedSet, Later[1].Header & LAST_INODE, Later[1].End - Below (Work, 2));
  ImageAddSet (Image, &Freed, NULL, 0);
  Children[Index] = Freed.Key;
  ImageAddSet (Image, &Node, Children, Count);
  Image->Generation[BucketOf (Image, Freed.Key.Pointer)]++;
  Later[0] = (KEY){ Freed.Key.Header & ~(UINT64)LAST_INODE, 0, ImagePointer (Image, Freed.Key.Pointer >> 8) };
  ImageAddSet (Image, &Node, Later, 2);
  return Node.Key;
}

STATIC VOID
WriteTree (WORK *Work)
{
  CONST RECIPE *Recipe = Work->Recipe;
  UINT64 Count = MAX (1, MIN (Work->Blocks, (Recipe->Extents + Recipe->LeafKeys - 1) / Recipe->LeafKeys));
  KEY *Nodes = MustAllocate (Count * sizeof (KEY));

  for (UINT64 Index = 0; Index < Count; Index++) {
    Nodes[Index] = WriteLeaf (Work, Index, Count);
  }
  for (; Count > 1; Work->Image->RootLevel++) {
    UINT64 Parents = 0;

    for (UINT64 Index = 0; Index < Count; Index += Recipe->Fanout) {
      Nodes[Parents++] = WriteInner (Work, Nodes + Index, MIN (Recipe->Fanout, Count - Index));
    }
    Count = Parents;
  }
  Work->Image->Root = Nodes[0];
  free (Nodes);
}

STATIC VOID
WriteJournal (WORK *Work)
{
  CONST RECIPE *Recipe = Work->Recipe;
  IMAGE *Image = Work->Image;
  KEY *Keys = MustAllocate (Recipe->EntryKeys * sizeof (KEY));

  for (UINT64 Entry = 0; Entry < Recipe->DeadEntries + Recipe->Entries; Entry++) {
    BOOLEAN Dead = Entry < Recipe->DeadEntries;
    UINT64 Most = Dead ? MIN (2, Recipe->EntryKeys) : Recipe->EntryKeys;
    UINT64 Count = Recipe->VarySizes ? Below (Work, Most + 1) : Most;

    for (UINT64 Index = 0; Index < Count; Index++) {
      UINT64 Start = Below (Work, Work->Blocks);
      UINT64 Inode = Recipe->Geometry.Inode + Hazard (Work, 8);

      if (Hazard (Work, 24) && !Dead) {
        // A discard: longer than a bucket, and across leaves.
        UINT64 Sectors = (1 + Below (Work, MIN (Work->Blocks - Start, 512 / Work->Block))) * Work->Block;

        Keys[Index] =
          MakeKey (Recipe->Geometry.Inode, Recipe->Geometry.DataOffset + Start * Work->Block, Sectors, 0, 0);
        Work->Paint (Work->Context, Start * Work->Block, Sectors, 0, FALSE);
      } else {
        Keys[Index] = NewKey (Work, Inode, Start, NewLength (Work, Work->Blocks - Start), Dead ? KeyDead : KeySeen);
      }
    }
    if (Entry <= Recipe->DeadEntries) {
      Image->OldestSequence = Image->Sequence;
    }
    ImageAddEntry (Image, Keys, Count);
  }
  free (Keys);
}

UINT64
RecipeVolumeSize (CONST RECIPE *Recipe)
{
  CONST GEOMETRY *Plan = &Recipe->Geometry;

  return (Plan->BackingSize - Plan->DataOffset * SECTOR) / Plan->BackingBlock * Plan->BackingBlock;
}

VOID
RecipeGenerate (CONST RECIPE *Recipe, STORE *Cache, STORE *Backing, PAINT Paint, VOID *Context, IMAGE *Image)
{
  CONST GEOMETRY *Plan = &Recipe->Geometry;
  UINT64 Largest = MIN (MIN (Recipe->ExtentSize, Plan->BucketSize), 16 * SIZE_1MB);
  WORK Work = { Recipe,
                Image,
                Paint,
                Context,
                Plan->BackingBlock / SECTOR,
                RecipeVolumeSize (Recipe) / Plan->BackingBlock,
                MAX (1, Largest / Plan->BackingBlock) };

  ImageBegin (Image, Plan, Cache, Backing, TRUE);
  WriteTree (&Work);
  WriteJournal (&Work);
  ImageWriteTables (Image);
}

RECIPE
RecipeRandom (UINT64 Seed, HAZARDS Hazards)
{
  UINT64 State = ~Seed;
  RECIPE Recipe = { .Geometry = { .Seed = Seed, .State = 2, .Mode = 1 }, .VarySizes = TRUE, .Hazards = Hazards };
  GEOMETRY *Plan = &Recipe.Geometry;

  Plan->CacheBlock = SECTOR << (RandomBelow (&State, 2) * RandomBelow (&State, 4));
  Plan->BackingBlock = (RandomBelow (&State, 4) == 0) ? SIZE_4KB : Plan->CacheBlock;
  Plan->BucketSize = (8ULL * SIZE_1KB) << RandomBelow (&State, 3);
  Plan->CacheSize = Plan->BucketSize * (2048 + RandomBelow (&State, 1024));
  Plan->DataOffset = (RandomBelow (&State, 2) == 0) ? 16 : 16 + RandomBelow (&State, 200);
  Plan->BackingSize = SECTOR * (Plan->DataOffset + 64 + RandomBelow (&State, 2000));
  Plan->Inode = RandomBelow (&State, 2) * RandomBelow (&State, 60);
  Plan->LogBuckets = RandomBelow (&State, 4) == 0;
  Plan->UnseededSets = RandomBelow (&State, 8) == 0;
  Recipe.Extents = RandomBelow (&State, 300);
  Recipe.ExtentSize = SECTOR << RandomBelow (&State, 6);
  Recipe.DirtyPercent = RandomBelow (&State, 101);
  Recipe.LeafKeys = 3 + RandomBelow (&State, 40);
  Recipe.LaterSets = RandomBelow (&State, MIN (5, Plan->BucketSize / Plan->CacheBlock));
  Recipe.Fanout = 2 + RandomBelow (&State, 8);
  Recipe.Entries = 1 + RandomBelow (&State, 20);
  Plan->JournalBuckets = 4 + Recipe.Entries * MAX (Plan->CacheBlock, SIZE_1KB) / Plan->BucketSize;
  Recipe.EntryKeys = RandomBelow (&State, 24);
  Recipe.DeadEntries = (Hazards == HazardsNone) ? 0 : RandomBelow (&State, 300);
  return Recipe;
}
