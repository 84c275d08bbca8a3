/** @file
  time-assembly CACHE BACKING ROUNDS: times reconstruction from memory beside a copy of what it reads.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/BcacheLib.h>
#include <err.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "Stopwatch.h"

#define MAX_REQUESTS 65536

typedef struct {
  BCACHE_DEVICE Device;
  CONST UINT8 *Bytes;
  BCACHE_MEMBER Member;
} MAPPED;

STATIC MAPPED mCache;
STATIC MAPPED mBacking;
STATIC BCACHE_FIGURES mFigures;
STATIC UINT8 *volatile mCopy;
STATIC BOOLEAN mRecording;
STATIC UINTN mRequestCount;

STATIC struct {
  UINT64 Offset;
  UINTN Length;
} mRequests[MAX_REQUESTS];

STATIC BOOLEAN
Read (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  if (mRecording) {
    if (mRequestCount == MAX_REQUESTS) {
      errx (2, "too many requests");
    }

    mRequests[mRequestCount].Offset = Offset;
    mRequests[mRequestCount++].Length = Length;
  }

  memcpy (Buffer, BASE_CR (This, MAPPED, Device)->Bytes + Offset, Length);
  return TRUE;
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
MapImage (OUT MAPPED *Image, IN CONST CHAR8 *Path)
{
  int Descriptor = open (Path, O_RDONLY);
  off_t Size = (Descriptor < 0) ? 0 : lseek (Descriptor, 0, SEEK_END);

  Image->Device = (BCACHE_DEVICE){ Path, (UINT64)Size, BCACHE_SECTOR_SIZE, TRUE, Read, NULL, NULL };
  Image->Bytes = mmap (NULL, (size_t)Size, PROT_READ, MAP_SHARED, Descriptor, 0);
  if ((Image->Bytes == MAP_FAILED) || (BcacheProbe (&Image->Device, &Image->Member) != BcacheOk)) {
    errx (2, "%s is no bcache image", Path);
  }
}

STATIC VOID
Assemble (VOID)
{
  STATIC BCACHE_HOST Host = { Allocate, Free, NULL, NULL };
  BCACHE_MAP *Map;
  BCACHE_STATUS Status = BcacheOpenMap (&Host, &mCache.Member, &mBacking.Member, 0, &mFigures, &Map);

  if (Status != BcacheOk) {
    errx (1, "the cache %s", BcacheStatusText (Status));
  }

  BcacheCloseMap (Map);
}

STATIC VOID
CopyMetadata (VOID)
{
  UINT8 *Target = mCopy;

  for (UINTN Index = 0; Index < mRequestCount; Index++) {
    memcpy (Target, mCache.Bytes + mRequests[Index].Offset, mRequests[Index].Length);
    Target += mRequests[Index].Length;
  }
}

int
main (int Count, char **Arguments)
{
  CONTESTANT Contestants[] = { { Assemble, 0 }, { CopyMetadata, 0 } };

  if (Count != 4) {
    errx (2, "usage: time-assembly CACHE BACKING ROUNDS");
  }

  // Neither side should pay for page faults, which firmware does not have.
  mallopt (M_MMAP_MAX, 0);
  mallopt (M_TRIM_THRESHOLD, SIZE_1GB);
  MapImage (&mCache, Arguments[1]);
  MapImage (&mBacking, Arguments[2]);
  mRecording = TRUE;
  Assemble ();
  mRecording = FALSE;
  mCopy = malloc (mFigures.BytesRead);
  if (mCopy == NULL) {
    err (2, "malloc");
  }

  Race (Contestants, ARRAY_SIZE (Contestants), strtoul (Arguments[3], NULL, 10));
  printf (
    "{\"seconds\": %.9f, \"memcpy_seconds\": %.9f, \"peak_memory\": %llu, \"journal_keys\": %llu, "
    "\"journal_entries\": %llu, \"leaf_keys\": %llu, \"nodes\": %llu, \"requests\": [",
    Contestants[0].Seconds,
    Contestants[1].Seconds,
    mFigures.PeakMemory,
    mFigures.JournalKeys,
    mFigures.JournalEntries,
    mFigures.LeafKeys,
    mFigures.Nodes);
  for (UINTN Index = 0; Index < mRequestCount; Index++) {
    printf ("%s%zu", (Index == 0) ? "" : ", ", mRequests[Index].Length);
  }

  printf ("]}\n");
  return 0;
}
