/** @file
  Notes which ranges a cache holds, before a start gives its contents up.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Hint.h"
#include "Common/LibraryServices.h"
#include "Common/Owners.h"
#include "System/State.h"
#include "System/Visible.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_SECONDS 3
#define MOST_MEMORY  (64ULL * SIZE_1MB)

/// The record stays in memory until it has been used.
#define MOST_HINTS (16ULL * SIZE_1MB / sizeof (HINT))

#define LONGEST_HINT ((UINT64)BCACHE_SECTOR_SIZE << (HINT_COUNT_BITS - 1))

STATIC UINT64 mMemory;

STATIC VOID *
Allocate (BCACHE_HOST *This, UINTN Size)
{
  VOID *Memory = (mMemory + Size <= MOST_MEMORY) ? malloc (Size) : NULL;

  (VOID) This;
  mMemory += malloc_usable_size (Memory);
  return Memory;
}

STATIC VOID
Free (BCACHE_HOST *This, VOID *Memory)
{
  (VOID) This;
  mMemory -= malloc_usable_size (Memory);
  free (Memory);
}

/** Returns how many hints it wrote. **/
STATIC UINT64
WriteHints (IN FILE *Record, IN UINT64 Start, IN UINT64 End)
{
  UINT64 Count = 0;

  for (; Start < End; Start += LONGEST_HINT) {
    HINT Hint =
      (Start / BCACHE_SECTOR_SIZE << HINT_COUNT_BITS) | (MIN (End - Start, LONGEST_HINT) / BCACHE_SECTOR_SIZE);

    Count += fwrite (&Hint, sizeof (Hint), 1, Record);
  }

  return Count;
}

/** Joins neighbours, but bridges no gap: it may be one of a striped file. **/
STATIC VOID
ListCached (IN BCACHE_MAP *Map, IN UINT64 Size, IN FILE *Record)
{
  UINT64 Start = 0;
  UINT64 End = 0;
  UINT64 Count = 0;
  BCACHE_EXTENT Extent;

  while ((End < Size) && (Count < MOST_HINTS) && (BcacheLookup (Map, End, Size - End, &Extent) == BcacheOk)) {
    if (Extent.Place == BcachePlaceBacking) {
      Count += WriteHints (Record, Start, End);
      Start = End + Extent.Length;
    }

    End += Extent.Length;
  }

  WriteHints (Record, Start, End);
}

STATIC VOID
Save (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Backing, IN PATH Path)
{
  BCACHE_HOST Host = { Allocate, Free, gLibraryServices.Random, NULL };
  BCACHE_MEMBER Listed = *Backing;
  BCACHE_FIGURES Figures;
  BCACHE_MAP *Map;
  FILE *Record;

  if (
    !OwnersLastUuid (&Host, Cache, Backing, Listed.DeviceUuid) ||
    (BcacheOpenMap (&Host, Cache, &Listed, BCACHE_OPEN_SALVAGE, &Figures, &Map) != BcacheOk)) {
    return;
  }

  mkdir (StatePath (StateFlag, "").Text, 0755);
  mkdir (StatePath (StateRefetch, "").Text, 0755);
  Record = fdopen (open (Path.Text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "w");
  if (Record != NULL) {
    ListCached (Map, Backing->VolumeSize, Record);
    (VOID) fclose (Record);
  }

  BcacheCloseMap (Map);
}

VOID
HintSave (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Backing)
{
  PATH Path = StatePath (StateRefetch, MemberName (Backing).Text);
  pid_t Child;

  unlink (Path.Text);
  if (!Cache->Initialised) {
    return;
  }

  // In a process of its own, so that neither the time limit nor a fault can end the start.
  Child = fork ();
  if (Child == 0) {
    alarm (MOST_SECONDS);
    Save (Cache, Backing, Path);
    _exit (0);
  }

  if (Child > 0) {
    waitpid (Child, NULL, 0);
  }
}
