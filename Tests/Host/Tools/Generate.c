/** @file
  generate-image CACHE BACKING [NAME=NUMBER...]: writes a pair as sparse files.

  The defaults are an Optane H10 of 512 GB. With random=SEED first, they are a small random recipe.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "../Generator/Recipe.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  STORE Store;
  int Descriptor;
} FILE_STORE;

STATIC RECIPE mRecipe = {
  .Geometry = { .Seed = 1,
                .CacheSize = 29260513280,
                .BackingSize = 512110190592,
                .CacheBlock = 512,
                .BackingBlock = 512,
                .BucketSize = 512 * SIZE_1KB,
                .DataOffset = 16,
                .JournalBuckets = 256,
                .State = 2,
                .Mode = 1 },
  .Extents = 10000,
  .ExtentSize = SIZE_4KB,
  .DirtyPercent = 50,
  .Entries = 1,
};

STATIC UINT64 mFullJournal; ///< Fills all but three of the journal's buckets with live entries of 32 KiB.
STATIC UINT64 mFormatOnly;  ///< Writes only the superblocks of a pair that has never run.
STATIC UINT64 mStampEvery;  ///< Gives data to one cached extent in so many; the others read as zeros.
STATIC UINT64 mFillBacking;
STATIC UINT64 mCorruptKind;  ///< The PART_KIND of a structure in the cache that gets a wrong checksum,
STATIC UINT64 mCorruptIndex; ///< and which of them.
STATIC UINT64 mCachedKeys;
STATIC FILE_STORE mCache;
STATIC FILE_STORE mBacking;

STATIC CONST struct {
  CONST CHAR8 *Name;
  UINT64 *Value;
} mSettings[] = {
  { "seed", &mRecipe.Geometry.Seed },
  { "cache_size", &mRecipe.Geometry.CacheSize },
  { "backing_size", &mRecipe.Geometry.BackingSize },
  { "cache_block", &mRecipe.Geometry.CacheBlock },
  { "backing_block", &mRecipe.Geometry.BackingBlock },
  { "bucket_size", &mRecipe.Geometry.BucketSize },
  { "data_offset", &mRecipe.Geometry.DataOffset },
  { "journal_buckets", &mRecipe.Geometry.JournalBuckets },
  { "inode", &mRecipe.Geometry.Inode },
  { "state", &mRecipe.Geometry.State },
  { "mode", &mRecipe.Geometry.Mode },
  { "discard", &mRecipe.Geometry.Discard },
  { "log_buckets", &mRecipe.Geometry.LogBuckets },
  { "extents", &mRecipe.Extents },
  { "extent_size", &mRecipe.ExtentSize },
  { "vary_sizes", &mRecipe.VarySizes },
  { "dirty_percent", &mRecipe.DirtyPercent },
  { "leaf_keys", &mRecipe.LeafKeys },
  { "later_sets", &mRecipe.LaterSets },
  { "fanout", &mRecipe.Fanout },
  { "entries", &mRecipe.Entries },
  { "entry_keys", &mRecipe.EntryKeys },
  { "dead_entries", &mRecipe.DeadEntries },
  { "hazards", &mRecipe.Hazards },
  { "full_journal", &mFullJournal },
  { "format_only", &mFormatOnly },
  { "stamp_every", &mStampEvery },
  { "fill_backing", &mFillBacking },
  { "corrupt_kind", &mCorruptKind },
  { "corrupt_index", &mCorruptIndex },
};

STATIC VOID
PutInFile (STORE *This, UINT64 Offset, UINTN Length, CONST VOID *Bytes)
{
  if (pwrite (((FILE_STORE *)This)->Descriptor, Bytes, Length, (off_t)Offset) != (ssize_t)Length) {
    err (2, "write");
  }
}

STATIC FILE_STORE
Create (CONST CHAR8 *Path, UINT64 Size)
{
  FILE_STORE File = { { PutInFile }, open (Path, O_WRONLY | O_CREAT | O_TRUNC, 0644) };

  if ((File.Descriptor < 0) || (ftruncate (File.Descriptor, (off_t)Size) != 0)) {
    err (2, "%s", Path);
  }
  return File;
}

STATIC VOID
Stamp (FILE_STORE *File, UINT64 Seed, UINT64 Offset, UINT64 End)
{
  STATIC UINT8 Bytes[SIZE_64KB];

  for (; Offset < End; Offset += sizeof (Bytes)) {
    UINTN Length = MIN (sizeof (Bytes), End - Offset);

    FillPattern (Seed, Offset, Length, Bytes);
    PutInFile (&File->Store, Offset, Length, Bytes);
  }
}

STATIC VOID
Paint (VOID *Context, UINT64 Sector, UINT64 Sectors, UINT64 CacheSector, BOOLEAN Dirty)
{
  (VOID) Context;
  if ((CacheSector != 0) && (mStampEvery != 0) && (mCachedKeys++ % mStampEvery == 0)) {
    Stamp (&mCache, 1, CacheSector * SECTOR, (CacheSector + Sectors) * SECTOR);
    printf ("%llu %llu %llu %d\n", Sector * SECTOR, Sectors * SECTOR, CacheSector * SECTOR, Dirty);
  }
}

STATIC VOID
Set (CHAR8 *Argument)
{
  CONST CHAR8 *Name = strsep (&Argument, "=");
  UINT64 Value = (Argument == NULL) ? 1 : strtoull (Argument, NULL, 0);

  if (strcmp (Name, "random") == 0) {
    mRecipe = RecipeRandom (Value, HazardsUsual);
    mStampEvery = mFillBacking = 1;
    return;
  }
  for (UINTN Index = 0; Index < ARRAY_SIZE (mSettings); Index++) {
    if (strcmp (Name, mSettings[Index].Name) == 0) {
      *mSettings[Index].Value = Value;
      return;
    }
  }
  errx (2, "unknown setting %s", Name);
}

/// Fills in what was left open: nodes about two thirds full, as Linux leaves them.
STATIC VOID
Complete (VOID)
{
  CONST GEOMETRY *Plan = &mRecipe.Geometry;
  UINT64 NodeKeys = MIN (Plan->BucketSize, 256 * SIZE_1KB) / 36;
  UINT64 Entry = MIN (Plan->BucketSize, SIZE_32KB);

  if (mRecipe.LeafKeys == 0) {
    mRecipe.LeafKeys = NodeKeys * 4 / (4 + mRecipe.LaterSets);
  }
  if (mRecipe.Fanout < 2) {
    mRecipe.Fanout = NodeKeys;
  }
  if (mFullJournal) {
    mRecipe.EntryKeys = (Entry - 240) / 24;
    mRecipe.Entries = (Plan->JournalBuckets - 3) * (Plan->BucketSize / Entry);
  }
}

int
main (int Count, char **Arguments)
{
  IMAGE Image;

  if (Count < 3) {
    errx (2, "usage: generate-image CACHE BACKING [NAME=NUMBER...]");
  }
  for (int Index = 3; Index < Count; Index++) {
    Set (Arguments[Index]);
  }
  Complete ();
  mCache = Create (Arguments[1], mRecipe.Geometry.CacheSize);
  mBacking = Create (Arguments[2], mRecipe.Geometry.BackingSize);
  if (mFillBacking) {
    Stamp (&mBacking, 2, mRecipe.Geometry.DataOffset * SECTOR, mRecipe.Geometry.BackingSize);
  }
  if (mFormatOnly) {
    ImageBegin (&Image, &mRecipe.Geometry, &mCache.Store, &mBacking.Store, FALSE);
  } else {
    RecipeGenerate (&mRecipe, &mCache.Store, &mBacking.Store, Paint, NULL, &Image);
  }
  if (mCorruptKind != 0) {
    CONST PART *Part = ImagePart (&Image, (PART_KIND)mCorruptKind, (INTN)mCorruptIndex);

    if (Part == NULL) {
      errx (2, "there is no such structure to corrupt");
    }
    PutInFile (&mCache.Store, Part->Offset, 8, "corrupt");
  }
  ImageFree (&Image);
  return 0;
}
