/** @file
  A machine with two emulated drives.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Rig.h"

STATIC VOID *
Allocate (BCACHE_HOST *This, UINTN Size)
{
  RIG *Rig = (RIG *)This;
  VOID *Memory;

  if ((Rig->Allocations++ == Rig->FailAllocation) || (Size > Rig->LargestAllocation)) {
    return NULL;
  }
  Rig->Outstanding++;
  Memory = MustAllocate (Size);
  return memset (Memory, 0xA5, MIN (Size, SIZE_64KB));
}

STATIC VOID
Free (BCACHE_HOST *This, VOID *Memory)
{
  CHECK ((Memory != NULL) && (((RIG *)This)->Outstanding-- > 0));
  free (Memory);
}

STATIC VOID
Random (BCACHE_HOST *This, UINT8 *Bytes)
{
  PutNumber (Bytes, 8, NextRandom (&((RIG *)This)->Random));
  PutNumber (Bytes + 8, 8, NextRandom (&((RIG *)This)->Random));
}

STATIC VOID
Progress (BCACHE_HOST *This, BCACHE_TASK Task, UINT64 Done, UINT64 Total)
{
  RIG *Rig = (RIG *)This;
  UINT64 Bytes = Rig->Cache.Bytes + Rig->Backing.Bytes;

  CHECK ((Task <= BcacheTaskWriteBack) && (Done <= Total));
  Rig->LongestSilence = MAX (Rig->LongestSilence, Bytes - Rig->BytesAtProgress);
  Rig->BytesAtProgress = Bytes;
  Rig->LastDone = Done;
  Rig->LastTotal = Total;
}

STATIC RIG *
NewRig (UINT64 Size)
{
  RIG *Rig = MustAllocate (sizeof (*Rig));

  Rig->Host = (BCACHE_HOST){ Allocate, Free, Random, Progress };
  Rig->Power.CutAt = Rig->FailAllocation = Rig->LargestAllocation = NEVER;
  Rig->Size = Size;
  return Rig;
}

STATIC RIG *
NewPair (CONST GEOMETRY *Plan)
{
  RIG *Rig = NewRig (RecipeVolumeSize (&(RECIPE){ .Geometry = *Plan }));
  BOOLEAN Aligned = (Plan->DataOffset * SECTOR % Plan->BackingBlock) == 0;

  DriveStart (&Rig->Cache, "fast drive", Plan->CacheSize, Plan->CacheBlock, 1);
  DriveStart (&Rig->Backing, "slow drive", Plan->BackingSize, Aligned ? Plan->BackingBlock : SECTOR, 2);
  Rig->Cache.Power = Rig->Backing.Power = &Rig->Power;
  if (Rig->Size <= MODEL_LIMIT) {
    Rig->Homes = MustAllocate (Rig->Size / SECTOR * sizeof (HOME));
  }
  return Rig;
}

STATIC VOID
Paint (VOID *Context, UINT64 Sector, UINT64 Sectors, UINT64 CacheSector, BOOLEAN Dirty)
{
  HOME *Homes = Context;

  for (UINT64 Index = 0; (Homes != NULL) && (Index < Sectors); Index++) {
    Homes[Sector + Index] = (CacheSector == 0)
                              ? (HOME){ 0, BcachePlaceBacking }
                              : (HOME){ CacheSector + Index, Dirty ? BcachePlaceDirty : BcachePlaceClean };
  }
}

RECIPE
SmallRecipe (VOID)
{
  return (RECIPE){ .Geometry = { .Seed = 1,
                                 .CacheSize = 2 * SIZE_1MB,
                                 .BackingSize = 256 * SIZE_1KB,
                                 .CacheBlock = SECTOR,
                                 .BackingBlock = SECTOR,
                                 .BucketSize = 8 * SIZE_1KB,
                                 .DataOffset = 16,
                                 .JournalBuckets = 8,
                                 .State = BcacheStateDirty,
                                 .Mode = BcacheModeWriteback },
                   .Extents = 40,
                   .ExtentSize = SIZE_4KB,
                   .DirtyPercent = 50,
                   .LeafKeys = 10,
                   .LaterSets = 1,
                   .Fanout = 8,
                   .Entries = 6,
                   .EntryKeys = 2 };
}

RIG *
RigGenerate (CONST RECIPE *Recipe)
{
  RIG *Rig = NewPair (&Recipe->Geometry);

  RecipeGenerate (Recipe, &Rig->Cache.Store, &Rig->Backing.Store, Paint, Rig->Homes, &Rig->Image);
  return Rig;
}

RIG *
RigBegin (CONST GEOMETRY *Geometry)
{
  RIG *Rig = NewPair (Geometry);

  ImageBegin (&Rig->Image, Geometry, &Rig->Cache.Store, &Rig->Backing.Store, TRUE);
  return Rig;
}

RIG *
RigClone (CONST RIG *Original)
{
  RIG *Rig = NewRig (Original->Size);

  DriveClone (&Rig->Cache, &Original->Cache);
  DriveClone (&Rig->Backing, &Original->Backing);
  Rig->Cache.Power = Rig->Backing.Power = &Rig->Power;
  Rig->Original = Original;
  Rig->Image = Original->Image;
  Rig->Homes = Original->Homes;
  return Rig;
}

VOID
RigFree (RIG *Rig)
{
  VolumeClose (&Rig->Volume);
  CHECK_EQUAL (Rig->Outstanding, 0);
  DriveFree (&Rig->Cache);
  DriveFree (&Rig->Backing);
  if (Rig->Original == NULL) {
    ImageFree (&Rig->Image);
    free (Rig->Homes);
  }
  free (Rig);
}

VOLUME_VERDICT
RigBoot (RIG *Rig)
{
  BCACHE_MEMBER *Members[] = { &Rig->BackingMember, &Rig->CacheMember };
  UINT64 Writes = Rig->Cache.Writes + Rig->Backing.Writes;

  VolumeClose (&Rig->Volume);
  CHECK_EQUAL (Rig->Outstanding, 0);
  BcacheProbe (&Rig->Backing.Device, &Rig->BackingMember);
  BcacheProbe (&Rig->Cache.Device, &Rig->CacheMember);
  VolumeOpen (&Rig->Volume, &Rig->Host, &Rig->BackingMember, Members, Rig->WithoutCache ? 1 : 2, Rig->Choice);
  CHECK_EQUAL (Rig->Cache.Writes + Rig->Backing.Writes, Writes);
  return Rig->Volume.Verdict;
}

DRIVE *
RigDriveOf (RIG *Rig, CONST PART *Part)
{
  CHECK (Part != NULL);
  return (Part->Kind == PartBackingSuperblock) ? &Rig->Backing : &Rig->Cache;
}

VOID
RigReseal (RIG *Rig, CONST PART *Part)
{
  DRIVE *Drive = RigDriveOf (Rig, Part);
  UINTN Room = MAX (Part->Length, SIZE_4KB);
  UINT8 *Bytes = MustAllocate (Room);

  DrivePeek (Drive, Part->Offset, Room, Bytes);
  SealPart (Part, Bytes, Room);
  DrivePoke (Drive, Part->Offset, 8, Bytes);
  free (Bytes);
}

VOID
RigEdit (RIG *Rig, PART_KIND Kind, INTN Index, UINTN Offset, UINTN Size, UINT64 Value)
{
  CONST PART *Part = ImagePart (&Rig->Image, Kind, Index);
  DRIVE *Drive = RigDriveOf (Rig, Part);

  DrivePoke (Drive, Part->Offset + Offset, Size, &Value);
  RigReseal (Rig, Part);
}

VOID
RigErase (RIG *Rig, PART_KIND Kind, INTN Index)
{
  CONST PART *Part = ImagePart (&Rig->Image, Kind, Index);
  DRIVE *Drive = RigDriveOf (Rig, Part);
  UINT8 *Zeros = MustAllocate (Part->Length);

  DrivePoke (Drive, Part->Offset, Part->Length, Zeros);
  free (Zeros);
}

VOID
RigCorrupt (RIG *Rig, PART_KIND Kind, INTN Index)
{
  CONST PART *Part = ImagePart (&Rig->Image, Kind, Index);
  DRIVE *Drive = RigDriveOf (Rig, Part);
  UINT8 Byte;

  DrivePeek (Drive, Part->Offset + Part->Length - 1, 1, &Byte);
  Byte ^= 1;
  DrivePoke (Drive, Part->Offset + Part->Length - 1, 1, &Byte);
}

UINT8 *
RigBackingContents (CONST RIG *Rig)
{
  UINT8 *Bytes = MustAllocate (Rig->Size);

  DrivePeek (&Rig->Backing, Rig->Image.Geometry.DataOffset * SECTOR, Rig->Size, Bytes);
  return Bytes;
}

UINT8 *
RigContents (CONST RIG *Rig)
{
  UINT8 *Bytes = RigBackingContents (Rig);

  for (UINT64 Sector = 0; Sector < Rig->Size / SECTOR; Sector++) {
    if (Rig->Homes[Sector].Place != BcachePlaceBacking) {
      DrivePeek (&Rig->Cache, Rig->Homes[Sector].CacheSector * SECTOR, SECTOR, Bytes + Sector * SECTOR);
    }
  }
  return Bytes;
}

VOID
RigCheckReads (RIG *Rig, CONST UINT8 *Expected)
{
  UINT8 *Model = (Expected == NULL) ? RigContents (Rig) : NULL;
  UINT8 *Bytes = MustAllocate (Rig->Size);

  CHECK_OK (VolumeRead (&Rig->Volume, 0, Rig->Size, Bytes));
  CHECK_EQUAL (Rig->BackingMember.VolumeSize, Rig->Size);
  CHECK (memcmp (Bytes, (Expected == NULL) ? Model : Expected, Rig->Size) == 0);
  free (Bytes);
  free (Model);
}

UINT64
RigFind (CONST RIG *Rig, BCACHE_PLACE Place)
{
  UINT64 Offset = 0;

  while (Rig->Homes[Offset / SECTOR].Place != Place) {
    Offset += Rig->Image.Geometry.BackingBlock;
    CHECK (Offset < Rig->Size);
  }
  return Offset;
}

STATIC VOID
CheckUnchanged (CONST RIG *Rig, UINT64 FirstBucket, UINT64 EndBucket)
{
  UINT8 Now[SIZE_4KB];
  UINT8 Before[SIZE_4KB];
  UINT64 Bucket = Rig->Image.Geometry.BucketSize;

  for (UINT64 Offset = FirstBucket * Bucket; Offset < EndBucket * Bucket; Offset += SIZE_4KB) {
    DrivePeek (&Rig->Cache, Offset, SIZE_4KB, Now);
    DrivePeek (&Rig->Original->Cache, Offset, SIZE_4KB, Before);
    CHECK (memcmp (Now, Before, SIZE_4KB) == 0);
  }
}

VOID
RigCheckMetadataUnchanged (CONST RIG *Rig)
{
  CheckUnchanged (Rig, 0, Rig->Image.FirstDataBucket);
  CheckUnchanged (Rig, Rig->Image.LastNodeBucket, Rig->Image.BucketCount);
}
