/** @file
  use-pair CACHE SECTOR_SIZE BACKING SECTOR_SIZE ACTION...: runs the library on image files, and prints JSON.

    compare READING       with a reading of the volume, over the "OFFSET LENGTH" lines of the input
    write READING SEED N  makes N random writes, to the volume and to the reading
    detach

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "../Generator/Builder.h"
#include "../Rig/WrongMaps.h"

#include <Library/VolumeLib.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

typedef struct {
  BCACHE_DEVICE Device;
  int Descriptor;
} FILE_DEVICE;

STATIC UINT8 mOurs[SIZE_1MB];
STATIC UINT8 mTheirs[SIZE_1MB];

STATIC VOID
CheckRequest (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length)
{
  if ((((Offset | Length) % This->BlockSize) != 0) || (Offset > This->Size) || (Length > This->Size - Offset)) {
    errx (2, "%s: bad request for %zu bytes at %llu", This->Name, Length, Offset);
  }
}

STATIC BOOLEAN
ReadFile (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  CheckRequest (This, Offset, Length);
  return pread (((FILE_DEVICE *)This)->Descriptor, Buffer, Length, (off_t)Offset) == (ssize_t)Length;
}

STATIC BOOLEAN
WriteFile (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, CONST VOID *Buffer)
{
  CheckRequest (This, Offset, Length);
  return pwrite (((FILE_DEVICE *)This)->Descriptor, Buffer, Length, (off_t)Offset) == (ssize_t)Length;
}

STATIC BOOLEAN
FlushFile (BCACHE_DEVICE *This)
{
  return This != NULL;
}

STATIC FILE_DEVICE
OpenFile (CONST CHAR8 *Path, CONST CHAR8 *SectorSize, BOOLEAN Writable)
{
  int Descriptor = open (Path, Writable ? O_RDWR : O_RDONLY);
  UINT32 BlockSize = strtoul (SectorSize, NULL, 10);

  if (Descriptor < 0) {
    err (2, "%s", Path);
  }
  return (FILE_DEVICE){
    { Path, lseek (Descriptor, 0, SEEK_END) / BlockSize * BlockSize, BlockSize, FALSE, ReadFile, WriteFile, FlushFile },
    Descriptor
  };
}

STATIC VOID *
Allocate (BCACHE_HOST *This, UINTN Size)
{
  (VOID) This;
  return malloc (Size);
}

STATIC VOID
Free (BCACHE_HOST *This, VOID *Memory)
{
  (VOID) This;
  free (Memory);
}

STATIC VOID
Random (BCACHE_HOST *This, UINT8 *Bytes)
{
  (VOID) This;
  if (getrandom (Bytes, BCACHE_UUID_SIZE, 0) != BCACHE_UUID_SIZE) {
    err (2, "getrandom");
  }
}

STATIC VOID
Must (BCACHE_STATUS Status)
{
  if (Status != BcacheOk) {
    errx (2, "the library says %s", BcacheStatusName (Status));
  }
}

STATIC UINT64
CountDifferences (UINTN Length)
{
  UINT64 Count = 0;

  for (UINTN Done = 0; Done < Length; Done += SECTOR) {
    Count += memcmp (mOurs + Done, mTheirs + Done, SECTOR) != 0;
  }
  return Count;
}

/// Linux evicts while it mounts. That changes a sector only if it was clean, and then to the backing's copy.
STATIC BOOLEAN
WasEvicted (VOLUME *Volume, UINT64 Offset, CONST UINT8 *Theirs)
{
  FILE_DEVICE *Backing = (FILE_DEVICE *)Volume->Backing->Device;
  UINT64 Block = Volume->Backing->BlockSize;
  BCACHE_EXTENT Extent;
  UINT8 Sector[SECTOR];

  Must (VolumeLookup (Volume, Offset / Block * Block, Block, &Extent));
  if (Extent.Length <= Offset % Block) {
    Must (VolumeLookup (Volume, Offset, SECTOR, &Extent));
  }
  return (Extent.Place == BcachePlaceClean) &&
         (pread (Backing->Descriptor, Sector, SECTOR, (off_t)(Volume->Backing->DataOffset + Offset)) == SECTOR) &&
         (memcmp (Sector, Theirs, SECTOR) == 0);
}

STATIC VOID
Compare (VOLUME *Volume, CONST CHAR8 *Path)
{
  FILE_DEVICE Reading = OpenFile (Path, "512", FALSE);
  BCACHE_MAP *Crippled[2] = { NULL, NULL };
  UINT64 CrippledWrong[2] = { 0, 0 };
  UINT64 Sectors = 0;
  UINT64 Wrong = 0;
  CONST CHAR8 *Comma = "";
  CHAR8 Line[64];

  for (UINTN Index = 0; (Index < 2) && (Volume->Map != NULL); Index++) {
    Must (OpenWrongMap (Volume, (OMISSION)Index, &Crippled[Index]));
  }
  printf ("\"evicted\": [");
  while (fgets (Line, sizeof (Line), stdin) != NULL) {
    CHAR8 *Rest;
    UINT64 Offset = strtoull (Line, &Rest, 10);
    UINT64 End = MIN (Offset + strtoull (Rest, NULL, 10), Volume->Backing->VolumeSize);

    for (UINTN Length; Offset < End; Offset += Length, Sectors += Length / SECTOR) {
      Length = MIN (sizeof (mOurs), End - Offset);
      Must (ReadFile (&Reading.Device, Offset, Length, mTheirs) ? BcacheOk : BcacheReadFailed);
      Must (VolumeRead (Volume, Offset, Length, mOurs));
      for (UINTN Done = 0; Done < Length; Done += SECTOR) {
        if (memcmp (mOurs + Done, mTheirs + Done, SECTOR) == 0) {
          continue;
        }
        if (WasEvicted (Volume, Offset + Done, mTheirs + Done)) {
          printf ("%s%llu", Comma, Offset + Done);
          Comma = ", ";
        } else {
          Wrong++;
        }
      }
      // Against our own reading, so that evictions do not count.
      memcpy (mTheirs, mOurs, Length);
      for (UINTN Index = 0; Index < 2; Index++) {
        if ((Crippled[Index] != NULL) && (BcacheRead (Crippled[Index], Offset, Length, mOurs) == BcacheOk)) {
          CrippledWrong[Index] += CountDifferences (Length);
        }
      }
    }
  }
  printf ("], \"sectors\": %llu, \"wrong\": %llu, ", Sectors, Wrong);
  printf ("\"wrong_without_replay\": %llu, \"wrong_without_generations\": %llu, ", CrippledWrong[0], CrippledWrong[1]);
  CloseWrongMap (Crippled[0]);
  CloseWrongMap (Crippled[1]);
}

STATIC VOID
Write (VOLUME *Volume, CONST CHAR8 *Path, UINT64 Seed, UINT64 Count)
{
  FILE_DEVICE Reading = OpenFile (Path, "512", TRUE);
  UINT64 Block = Volume->Backing->BlockSize;
  UINT64 Blocks = Volume->Backing->VolumeSize / Block;
  UINT64 State = Seed;
  UINT64 Bytes[3] = { 0, 0, 0 };

  for (UINT64 Index = 0; Index < Count; Index++) {
    UINT64 First = RandomBelow (&State, Blocks);
    UINTN Length = Block * (1 + RandomBelow (&State, MIN (SIZE_32KB / Block, Blocks - First)));
    BCACHE_EXTENT Extent;

    for (UINTN Done = 0; Done < Length; Done += Extent.Length) {
      Must (VolumeLookup (Volume, First * Block + Done, Length - Done, &Extent));
      Bytes[Extent.Place] += Extent.Length;
    }
    FillPattern (~Seed, Index * SIZE_32KB, Length, mOurs);
    Must (VolumeWrite (Volume, First * Block, Length, mOurs));
    Must (WriteFile (&Reading.Device, First * Block, Length, mOurs) ? BcacheOk : BcacheWriteFailed);
  }
  printf ("\"over_uncached\": %llu, \"over_clean\": %llu, \"over_dirty\": %llu, ", Bytes[0], Bytes[1], Bytes[2]);
}

STATIC VOID
PrintFigures (CONST VOLUME *Volume)
{
  CONST BCACHE_FIGURES *Figures = &Volume->Figures;

#define PRINT(Name, Value) printf ("\"" Name "\": %llu, ", (UINT64)(Value))
  PRINT ("journal_entries", Figures->JournalEntries);
  PRINT ("journal_keys", Figures->JournalKeys);
  PRINT ("journal_wrapped", Figures->JournalWrapped);
  PRINT ("nodes", Figures->Nodes);
  PRINT ("leaf_keys", Figures->LeafKeys);
  PRINT ("levels", Figures->TreeLevels);
  PRINT ("stale_pointers", Figures->StalePointers);
  PRINT ("dirty_bytes", Figures->DirtyBytes);
  PRINT ("inode", Figures->Inode);
  PRINT ("peak_memory", Figures->PeakMemory);
  PRINT ("block_size", Volume->Backing->BlockSize);
  PRINT ("data_offset", Volume->Backing->DataOffset);
  PRINT ("state", Volume->Backing->State);
  if (Volume->Cache != NULL) {
    PRINT ("cache_version", Volume->Cache->Version);
    PRINT ("cache_block_size", Volume->Cache->BlockSize);
    PRINT ("bucket_size", Volume->Cache->BucketSectors * SECTOR);
  }
  printf ("\"verdict\": \"%s\", ", VolumeVerdictName (Volume->Verdict));
  printf ("\"cause\": \"%s\"}\n", BcacheStatusName (Volume->Cause));
}

int
main (int Count, char **Arguments)
{
  BCACHE_HOST Host = { Allocate, Free, Random, NULL };
  BCACHE_MEMBER Members[2];
  BCACHE_MEMBER *List[2] = { &Members[0], &Members[1] };
  FILE_DEVICE Files[2];
  VOLUME Volume;

  if (Count < 6) {
    errx (2, "usage: use-pair CACHE SECTOR_SIZE BACKING SECTOR_SIZE ACTION...");
  }
  for (UINTN Index = 0; Index < 2; Index++) {
    Files[Index] = OpenFile (Arguments[1 + 2 * Index], Arguments[2 + 2 * Index], strcmp (Arguments[5], "compare") != 0);
    BcacheProbe (&Files[Index].Device, &Members[Index]);
  }
  VolumeOpen (&Volume, &Host, &Members[1], List, 2, VolumeChoiceNone);
  if (Volume.Backing == NULL) {
    errx (2, "%s is no backing", Arguments[3]);
  }
  printf ("{");
  if ((Count == 7) && (strcmp (Arguments[5], "compare") == 0)) {
    if (VolumeIsReadable (&Volume)) {
      Compare (&Volume, Arguments[6]);
    }
  } else if ((Count == 9) && (strcmp (Arguments[5], "write") == 0)) {
    Write (&Volume, Arguments[6], strtoull (Arguments[7], NULL, 0), strtoull (Arguments[8], NULL, 0));
  } else if (strcmp (Arguments[5], "detach") == 0) {
    Must (VolumeDetach (&Volume));
  } else {
    errx (2, "unknown action %s", Arguments[5]);
  }
  PrintFigures (&Volume);
  VolumeClose (&Volume);
  return 0;
}
