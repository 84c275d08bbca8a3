/** @file
  Writes bcache structures by byte offset.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Builder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

STATIC CONST UINT8 mMagic[16] = { 0xc6, 0x85, 0x73, 0xf6, 0x4e, 0x1a, 0x45, 0xca,
                                  0x82, 0x65, 0xf5, 0x7f, 0x48, 0xba, 0x6d, 0x81 };

STATIC VOID
Require (BOOLEAN Condition, CONST CHAR8 *Complaint)
{
  if (!Condition) {
    fprintf (stderr, "generator: %s\n", Complaint);
    exit (2);
  }
}

UINT64
NextRandom (UINT64 *State)
{
  UINT64 Value = (*State += 0x9E3779B97F4A7C15ULL);

  Value = (Value ^ (Value >> 30)) * 0xBF58476D1CE4E5B9ULL;
  Value = (Value ^ (Value >> 27)) * 0x94D049BB133111EBULL;
  return Value ^ (Value >> 31);
}

UINT64
RandomBelow (UINT64 *State, UINT64 Limit)
{
  return (Limit == 0) ? 0 : NextRandom (State) % Limit;
}

VOID
FillPattern (UINT64 Seed, UINT64 Offset, UINTN Length, VOID *Bytes)
{
  for (UINTN Done = 0; Done < Length; Done += SECTOR) {
    UINT64 State = (Seed << 44) ^ ((Offset + Done) / SECTOR);
    UINT64 Value = NextRandom (&State);
    UINT64 Words[SECTOR / 8];

    for (UINTN Index = 0; Index < ARRAY_SIZE (Words); Index++) {
      Words[Index] = Value + Index;
    }
    memcpy ((UINT8 *)Bytes + Done, Words, SECTOR);
  }
}

VOID *
MustAllocate (UINTN Size)
{
  VOID *Memory = calloc (1, MAX (Size, 1));

  Require (Memory != NULL, "out of memory");
  return Memory;
}

VOID
PutNumber (UINT8 *Bytes, UINTN Size, UINT64 Value)
{
  memcpy (Bytes, &Value, Size);
}

UINT64
GetNumber (CONST UINT8 *Bytes, UINTN Size)
{
  UINT64 Value = 0;

  memcpy (&Value, Bytes, Size);
  return Value;
}

__attribute__ ((no_sanitize ("address", "undefined"))) UINT64
PlainCrc (UINT64 Crc, CONST UINT8 *Bytes, UINTN Length)
{
  STATIC UINT64 Table[256];

  for (UINTN Index = 0; Table[255] == 0; Index++) {
    UINT64 Value = (UINT64)Index << 56;

    for (UINTN Bit = 0; Bit < 8; Bit++) {
      Value = (Value << 1) ^ ((Value >> 63) * 0x42F0E1EBA9EA3693ULL);
    }
    Table[Index] = Value;
  }
  for (UINTN Index = 0; Index < Length; Index++) {
    Crc = (Crc << 8) ^ Table[(Crc >> 56) ^ Bytes[Index]];
  }
  return Crc;
}

VOID
SealPart (CONST PART *Part, UINT8 *Bytes, UINTN Room)
{
  UINT64 Seed = MAX_UINT64;
  UINT64 Length;

  switch (Part->Kind) {
    case PartUuidTable:
      return;
    case PartCacheSuperblock:
    case PartBackingSuperblock:
      Length = 208 + 8 * GetNumber (Bytes + 206, 2);
      break;
    case PartEntry:
      Length = 240 + 8 * GetNumber (Bytes + 28, 4);
      break;
    case PartGenerations:
      Length = Part->Length;
      break;
    default:
      Length = 32 + 8 * GetNumber (Bytes + 28, 4);
      Seed = (GetNumber (Bytes + 24, 4) == 1) ? Part->ChecksumSeed : Seed;
  }
  if (Length <= Room) {
    PutNumber (Bytes, 8, ~PlainCrc (Seed, Bytes + 8, Length - 8));
  }
}

/// Seals, writes and records a structure, and frees its bytes.
STATIC VOID
Emit (IMAGE *Image, PART Part, UINT8 *Bytes, UINTN Padded)
{
  STORE *Store = (Part.Kind == PartBackingSuperblock) ? Image->Backing : Image->Cache;

  SealPart (&Part, Bytes, Padded);
  Store->Put (Store, Part.Offset, Padded, Bytes);
  free (Bytes);
  if (Image->PartCount % 1024 == 0) {
    PART *Larger = realloc (Image->Parts, (Image->PartCount + 1024) * sizeof (PART));

    Require (Larger != NULL, "out of memory");
    Image->Parts = Larger;
  }
  Image->Parts[Image->PartCount++] = Part;
}

KEY
MakeKey (UINT64 Inode, UINT64 Start, UINT64 Sectors, BOOLEAN Dirty, UINT64 Pointer)
{
  UINT64 Header = (1ULL << 63) | ((UINT64)(Pointer != 0) << 60) | ((UINT64)Dirty << 36) | (Sectors << 20) | Inode;

  return (KEY){ Header, Start + Sectors, Pointer };
}

/// Returns the keys' length in bytes. Bytes may be NULL.
STATIC UINTN
PutKeys (UINT8 *Bytes, CONST KEY *Keys, UINTN Count)
{
  UINTN Length = 0;

  for (CONST KEY *Key = Keys; Count > 0; Key++, Count--) {
    for (UINTN Word = 0; Word < 2 + ((Key->Header >> 60) & 7); Word++, Length += 8) {
      if (Bytes != NULL) {
        PutNumber (Bytes + Length, 8, (Word == 0) ? Key->Header : ((Word == 1) ? Key->End : Key->Pointer));
      }
    }
  }
  return Length;
}

STATIC VOID
MakeUuid (IMAGE *Image, UINT8 *Uuid)
{
  PutNumber (Uuid, 8, NextRandom (&Image->Random));
  PutNumber (Uuid + 8, 8, NextRandom (&Image->Random));
}

STATIC UINT8 *
NewSuperblock (IMAGE *Image, UINT64 Version, UINT64 Flags, UINT64 BlockSize)
{
  UINT8 *Bytes = MustAllocate (4096);

  PutNumber (Bytes + 8, 8, 8);
  PutNumber (Bytes + 16, 8, Version);
  memcpy (Bytes + 24, mMagic, 16);
  MakeUuid (Image, Bytes + 40);
  memcpy (Bytes + 56, Image->SetUuid, 16);
  PutNumber (Bytes + 104, 8, Flags);
  PutNumber (Bytes + 192, 2, BlockSize / SECTOR);
  return Bytes;
}

STATIC VOID
WriteSuperblocks (IMAGE *Image, BOOLEAN HasRun)
{
  CONST GEOMETRY *Plan = &Image->Geometry;
  UINT64 Journal = HasRun ? Plan->JournalBuckets : 0;
  UINT64 Sectors = Plan->BucketSize / SECTOR;
  UINT8 *Bytes;

  Bytes = NewSuperblock (Image, Plan->LogBuckets ? 5 : 3, HasRun | (Plan->Discard << 1), Plan->CacheBlock);
  PutNumber (Bytes + 128, 8, Plan->LogBuckets ? 2 : 0);
  PutNumber (Bytes + 184, 8, Image->BucketCount);
  PutNumber (Bytes + 194, 2, Plan->LogBuckets ? (UINT64)__builtin_ctzll (Sectors) : Sectors);
  PutNumber (Bytes + 196, 2, 1);
  PutNumber (Bytes + 204, 2, Image->FirstBucket);
  PutNumber (Bytes + 206, 2, Journal);
  for (UINT64 Index = 0; Index < Journal; Index++) {
    PutNumber (Bytes + 208 + 8 * Index, 8, Image->FirstBucket + Index);
  }
  Emit (Image, (PART){ PartCacheSuperblock, 4096, 208 + 8 * Journal, 0 }, Bytes, 4096);

  Bytes = NewSuperblock (
    Image, (Plan->DataOffset == 16) ? 1 : 4, (HasRun ? Plan->State << 61 : 0) | Plan->Mode, Plan->BackingBlock);
  memcpy (Image->BackingUuid, Bytes + 40, 16);
  memcpy (Bytes + 72, "generated", sizeof ("generated"));
  PutNumber (Bytes + 184, 8, (Plan->DataOffset == 16) ? 0 : Plan->DataOffset);
  Emit (Image, (PART){ PartBackingSuperblock, 4096, 208, 0 }, Bytes, 4096);
}

STATIC UINT64
RecordsPerLink (CONST IMAGE *Image)
{
  return (Image->MetadataSize - 40) / 3;
}

VOID
ImageBegin (IMAGE *Image, CONST GEOMETRY *Geometry, STORE *Cache, STORE *Backing, BOOLEAN HasRun)
{
  UINT64 Bucket = Geometry->BucketSize;

  Require ((Bucket >= SIZE_4KB) && ((Bucket & (Bucket - 1)) == 0), "the bucket size is no power of two from 4096");
  Require ((Bucket < 32 * SIZE_1MB) || Geometry->LogBuckets, "such buckets need the logarithmic encoding");
  Require (Geometry->JournalBuckets - 1 < 256, "a journal has 1 to 256 buckets");
  *Image = (IMAGE){ .Geometry = *Geometry, .Cache = Cache, .Backing = Backing, .Random = Geometry->Seed };
  Image->BucketCount = Geometry->CacheSize / Bucket;
  Image->FirstBucket = 23 / (Bucket / SECTOR) + 1;
  Image->MetadataSize = MIN (Bucket, SIZE_4MB);
  Image->NodeSize = MIN (Image->MetadataSize, MAX (Image->MetadataSize / 4, 256 * SIZE_1KB));
  Image->UuidBucket = Image->FirstBucket + Geometry->JournalBuckets;
  Image->GenerationBucket = Image->UuidBucket + 1;
  Image->FirstDataBucket = Image->GenerationBucket + Image->BucketCount / RecordsPerLink (Image) + 1;
  Image->NextDataSector = Image->FirstDataBucket * Bucket / SECTOR;
  Image->LastNodeBucket = Image->BucketCount;
  Image->Sequence = Image->OldestSequence = 1;
  Image->JournalIndex = 1 % Geometry->JournalBuckets;
  Require (Image->FirstDataBucket < Image->BucketCount, "the cache is too small");

  Image->Generation = MustAllocate (Image->BucketCount);
  Image->Recorded = MustAllocate (Image->BucketCount);
  MakeUuid (Image, Image->SetUuid);
  WriteSuperblocks (Image, HasRun);
  for (UINT64 Index = 0; Index < Image->BucketCount; Index++) {
    Image->Recorded[Index] = Image->Generation[Index] = (UINT8)NextRandom (&Image->Random);
  }
}

VOID
ImageWriteTables (IMAGE *Image)
{
  UINT64 Size = Image->MetadataSize;
  UINT64 Link = Image->GenerationBucket;
  UINT8 *Bytes = MustAllocate (Size);

  // Absent backings hold the slots before ours and the one after it.
  for (UINT64 Slot = 0; (Slot <= Image->Geometry.Inode + 1) && (Slot < Size / 128); Slot++) {
    MakeUuid (Image, Bytes + 128 * Slot);
  }
  Require (Image->Geometry.Inode < Size / 128, "the inode lies past the UUID table");
  memcpy (Bytes + 128 * Image->Geometry.Inode, Image->BackingUuid, 16);
  Emit (Image, (PART){ PartUuidTable, Image->UuidBucket * Image->Geometry.BucketSize, Size, 0 }, Bytes, Size);

  for (UINT64 First = 0; First < Image->BucketCount; First += RecordsPerLink (Image), Link++) {
    Bytes = MustAllocate (Size);
    PutNumber (Bytes + 8, 8, GetNumber (Image->SetUuid, 8) ^ 0x6750E15F87337F91ULL);
    PutNumber (Bytes + 32, 8, Link + 1);
    for (UINT64 Index = 0; Index < MIN (RecordsPerLink (Image), Image->BucketCount - First); Index++) {
      PutNumber (Bytes + 40 + 3 * Index, 2, (First + Index >= Image->LastNodeBucket) ? 0xFFFF : 0x8000);
      Bytes[42 + 3 * Index] = Image->Recorded[First + Index];
    }
    Emit (Image, (PART){ PartGenerations, Link * Image->Geometry.BucketSize, Size, 0 }, Bytes, Size);
  }
}

VOID
ImageFree (IMAGE *Image)
{
  free (Image->Generation);
  free (Image->Recorded);
  free (Image->Parts);
  *Image = (IMAGE){ 0 };
}

UINT64
ImagePointer (CONST IMAGE *Image, UINT64 Sector)
{
  return (Sector << 8) | Image->Generation[Sector * SECTOR / Image->Geometry.BucketSize];
}

UINT64
ImageAllocateData (IMAGE *Image, UINT64 Sectors)
{
  UINT64 Bucket = Image->Geometry.BucketSize / SECTOR;
  UINT64 Sector = Image->NextDataSector;

  if (Sector % Bucket + Sectors > Bucket) {
    Sector = ALIGN_VALUE (Sector, Bucket);
  }
  Require (Sector / Bucket < Image->LastNodeBucket, "the cache is full");
  Image->NextDataSector = Sector + Sectors;
  return ImagePointer (Image, Sector);
}

NODE
ImageBeginNode (IMAGE *Image, PART_KIND Kind, UINT64 Inode, UINT64 End)
{
  UINT64 Sector = --Image->LastNodeBucket * Image->Geometry.BucketSize / SECTOR;
  UINT64 Sectors = Image->NodeSize / SECTOR;
  KEY Key = MakeKey (Inode, End - Sectors, Sectors, FALSE, ImagePointer (Image, Sector));

  Require (Sector >= Image->NextDataSector, "the cache is full");
  return (NODE){ Key, Kind, NextRandom (&Image->Random) | 1, 0 };
}

VOID
ImageAddSet (IMAGE *Image, NODE *Node, CONST KEY *Keys, UINTN Count)
{
  UINTN Length = 32 + PutKeys (NULL, Keys, Count);
  UINTN Padded = ALIGN_VALUE (Length, Image->Geometry.CacheBlock);
  PART Part = { Node->Kind, (Node->Key.Pointer >> 8) * SECTOR + Node->Used, Length, Node->Key.Pointer };
  UINT8 *Bytes = MustAllocate (Padded);

  Require (Node->Used + Padded <= Image->NodeSize, "the keys do not fit in a node");
  PutNumber (Bytes + 8, 8, GetNumber (Image->SetUuid, 8) ^ 0x90135C78B99E07F5ULL);
  PutNumber (Bytes + 16, 8, Node->Identity);
  PutNumber (Bytes + 24, 4, !Image->Geometry.UnseededSets);
  PutNumber (Bytes + 28, 4, PutKeys (Bytes + 32, Keys, Count) / 8);
  Emit (Image, Part, Bytes, Padded);
  Node->Used += Padded;
}

VOID
ImageAddEntry (IMAGE *Image, CONST KEY *Keys, UINTN Count)
{
  UINT64 Bucket = Image->Geometry.BucketSize;
  UINTN Length = 240 + PutKeys (NULL, Keys, Count);
  UINTN Padded = ALIGN_VALUE (Length, Image->Geometry.CacheBlock);
  UINT8 *Bytes = MustAllocate (Padded);
  UINT64 Table = ImagePointer (Image, Image->UuidBucket * Bucket / SECTOR);
  KEY TableKey = MakeKey (0, 0, Image->MetadataSize / SECTOR, FALSE, Table);
  UINT64 Offset;

  Require (Padded <= Bucket, "the keys do not fit in a journal bucket");
  if (Image->JournalUsed + Padded > Bucket) {
    Image->JournalIndex = (Image->JournalIndex + 1) % Image->Geometry.JournalBuckets;
    Image->JournalUsed = 0;
  }
  TableKey.End = 0;
  PutNumber (Bytes + 8, 8, GetNumber (Image->SetUuid, 8) ^ 0x245235C1A3625032ULL);
  PutNumber (Bytes + 16, 8, Image->Sequence++);
  PutNumber (Bytes + 24, 4, 1);
  PutNumber (Bytes + 28, 4, PutKeys (Bytes + 240, Keys, Count) / 8);
  PutNumber (Bytes + 32, 8, Image->OldestSequence);
  PutKeys (Bytes + 40, &TableKey, 1);
  PutKeys (Bytes + 104, &Image->Root, 1);
  PutNumber (Bytes + 168, 2, Image->RootLevel);
  PutNumber (Bytes + 176, 8, Image->GenerationBucket);
  Offset = (Image->FirstBucket + Image->JournalIndex) * Bucket + Image->JournalUsed;
  Emit (Image, (PART){ PartEntry, Offset, Length, 0 }, Bytes, Padded);
  Image->JournalUsed += Padded;
}

CONST PART *
ImagePart (CONST IMAGE *Image, PART_KIND Kind, INTN Index)
{
  UINTN Skip = (Index < 0) ? -Index - 1 : Index;

  for (UINTN Step = 0; Step < Image->PartCount; Step++) {
    CONST PART *Part = &Image->Parts[(Index < 0) ? Image->PartCount - 1 - Step : Step];

    if ((Part->Kind == Kind) && (Skip-- == 0)) {
      return Part;
    }
  }
  return NULL;
}
