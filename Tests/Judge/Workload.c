/** @file
  workload KIND TARGET SEED VERSION FIRST COUNT STEPS: writes that can be recognised later, inside a guest.

  Each sector repeats its place and its version. Versions count up from VERSION. Once a flush has returned, lines of
  "first count version" on the drive /dev/disk/notes say what it covered. With STEPS 0, it works in bursts until
  /run/finish exists.

    mixed   reads, writes of each kind and flushes, in COUNT sectors from FIRST
    small   the same, with short requests only
    read    short reads only
    fill    writes those sectors once, last ones first so that they are no stream, and flushes
    stream  writes them once in order, and does not flush
    files   replaces files of up to COUNT sectors by rename, in the folder TARGET
    large   the same, with exactly COUNT sectors in the first file

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "../Host/Generator/Builder.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE_SECTORS (SIZE_4KB / SECTOR)
#define MOST_SECTORS (SIZE_1MB / SECTOR)
#define FILE_COUNT   3
#define NOTE_LINE    64

#define MOST_BURST_STEPS        80
#define MOST_PAUSE_MICROSECONDS 200000

typedef struct {
  _Alignas(SIZE_4KB) CHAR8 Text[SIZE_4KB];
} NOTE;

STATIC _Alignas(SIZE_4KB) UINT64 mData[SIZE_1MB / sizeof (UINT64)];
STATIC NOTE mUnflushed;
STATIC UINT64 mRandom;
STATIC UINT64 mVersion;
STATIC int mNotes;
STATIC int mDirect;
STATIC int mBuffered;

STATIC VOID
Must (BOOLEAN Worked, CONST CHAR8 *What)
{
  if (!Worked) {
    err (1, "%s", What);
  }
}

STATIC int
Open (CONST CHAR8 *Path, int Flags)
{
  int File = open (Path, Flags, 0600);

  Must (File >= 0, Path);
  return File;
}

STATIC VOID
AddLine (NOTE *Note, UINT64 First, UINT64 Count)
{
  snprintf (Note->Text + strlen (Note->Text), NOTE_LINE, "%llu %llu %llu\n", First, Count, mVersion);
}

STATIC VOID
Report (NOTE *Note)
{
  Must (pwrite (mNotes, Note->Text, sizeof (Note->Text), 0) == sizeof (Note->Text), "note");
  memset (Note, 0, sizeof (*Note));
}

STATIC VOID
Flush (VOID)
{
  Must (fdatasync (mDirect) == 0, "flush");
  Report (&mUnflushed);
}

/// Writes sectors from First on, which say that they are those from Place on.
STATIC VOID
WriteStamps (int File, UINT64 First, UINT64 Count, UINT64 Place, int Flags)
{
  struct iovec Data = { mData, Count * SECTOR };

  for (UINTN Word = 0; Word < Data.iov_len / sizeof (UINT64); Word += 2) {
    mData[Word] = Place + Word * sizeof (UINT64) / SECTOR;
    mData[Word + 1] = mVersion;
  }
  Must (pwritev2 (File, &Data, 1, (off_t)(First * SECTOR), Flags) == (ssize_t)Data.iov_len, "write");
}

/// Sends the page cache's data to the drive as background writing does, with no flush and not marked as urgent.
STATIC VOID
WriteOut (int File, UINT64 First, UINT64 Count)
{
  Must (sync_file_range (File, (off_t)(First * SECTOR), (off_t)(Count * SECTOR), SYNC_FILE_RANGE_WRITE) == 0, "start");
  Must (
    sync_file_range (
      File,
      (off_t)(First * SECTOR),
      (off_t)(Count * SECTOR),
      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) == 0,
    "wait");
}

STATIC VOID
Write (int File, UINT64 First, UINT64 Count)
{
  if (strlen (mUnflushed.Text) + NOTE_LINE > sizeof (mUnflushed.Text)) {
    Flush ();
  }
  mVersion++;
  WriteStamps (File, First, Count, First, 0);
  AddLine (&mUnflushed, First, Count);
}

/// A write with FUA, which promises nothing about earlier ones.
STATIC VOID
WriteDurably (UINT64 First, UINT64 Count)
{
  STATIC NOTE Note;

  mVersion++;
  WriteStamps (mDirect, First, Count, First, RWF_DSYNC);
  AddLine (&Note, First, Count);
  Report (&Note);
}

STATIC VOID
RandomStep (UINT64 Start, UINT64 Sectors, BOOLEAN Short, BOOLEAN ReadOnly)
{
  UINT64 Most = (Short || (RandomBelow (&mRandom, 3) != 0)) ? 32 : MOST_SECTORS / 2;
  UINT64 Count = 1 + RandomBelow (&mRandom, MIN (Most, Sectors));
  UINT64 First = Start + RandomBelow (&mRandom, Sectors - Count + 1);
  UINT64 Kind = ReadOnly ? 0 : RandomBelow (&mRandom, 100);

  if (Kind < 25) {
    Must (pread (mDirect, mData, Count * SECTOR, (off_t)(First * SECTOR)) == (ssize_t)(Count * SECTOR), "read");
  } else if (Kind < 40) {
    Flush ();
  } else if (Kind < 55) {
    WriteDurably (First, Count);
  } else if (Kind < 70) {
    First -= First % PAGE_SECTORS;
    Count = (MIN (Count, 32) + PAGE_SECTORS - 1) / PAGE_SECTORS * PAGE_SECTORS;
    Write (mBuffered, First, Count);
    WriteOut (mBuffered, First, Count);
  } else {
    Write (mDirect, First, Count);
  }
}

/// A sector's place holds the file's number, the file's length and its own index.
STATIC VOID
ReplaceFile (UINT64 Number, UINT64 Sectors, BOOLEAN SyncFirst)
{
  CHAR8 Name[] = { (CHAR8)('0' + Number), '\0' };
  int File = Open ("new", O_WRONLY | O_CREAT | O_TRUNC);
  int Folder = Open (".", O_RDONLY);

  mVersion++;
  for (UINT64 Done = 0; Done < Sectors; Done += MOST_SECTORS) {
    WriteStamps (File, Done, MIN (MOST_SECTORS, Sectors - Done), (Number << 48) | (Sectors << 24) | Done, 0);
  }
  // Without fsync, the flush before ext4's commit is what makes the data durable.
  WriteOut (File, 0, 0);
  Must (!SyncFirst || (fsync (File) == 0), "fsync");
  Must ((close (File) == 0) && (rename ("new", Name) == 0) && (fsync (Folder) == 0) && (close (Folder) == 0), "rename");
  AddLine (&mUnflushed, Number, 1);
  Report (&mUnflushed);
}

/// Leaving writeback mode waits for a moment without dirty data, so there are pauses, and an end in any case.
STATIC BOOLEAN
BurstsGoOn (UINT64 Step)
{
  if (RandomBelow (&mRandom, 3) == 0) {
    usleep (RandomBelow (&mRandom, MOST_PAUSE_MICROSECONDS));
  }
  return (Step < MOST_BURST_STEPS) && (access ("/run/finish", F_OK) != 0);
}

int
main (int ArgumentCount, char **Arguments)
{
  CONST CHAR8 *Kind = Arguments[1];
  UINT64 First;
  UINT64 Count;
  UINT64 Steps;

  if (ArgumentCount != 8) {
    errx (2, "usage: workload KIND TARGET SEED VERSION FIRST COUNT STEPS");
  }
  mRandom = strtoull (Arguments[3], NULL, 0);
  mVersion = strtoull (Arguments[4], NULL, 0);
  First = strtoull (Arguments[5], NULL, 0);
  Count = strtoull (Arguments[6], NULL, 0);
  Steps = strtoull (Arguments[7], NULL, 0);
  mNotes = Open ("/dev/disk/notes", O_WRONLY | O_DIRECT);
  if (chdir (Arguments[2]) != 0) {
    mDirect = Open (Arguments[2], O_RDWR | O_DIRECT);
    mBuffered = Open (Arguments[2], O_RDWR);
  }

  for (UINT64 Step = 0; (Steps == 0) ? BurstsGoOn (Step) : (Step < Steps); Step++) {
    if (strcmp (Kind, "fill") == 0) {
      for (UINT64 Left = Count; Left > 0; Left -= MIN (Left, MOST_SECTORS / 4)) {
        Write (mDirect, First + Left - MIN (Left, MOST_SECTORS / 4), MIN (Left, MOST_SECTORS / 4));
      }
      Flush ();
    } else if (strcmp (Kind, "stream") == 0) {
      for (UINT64 Done = 0; Done < Count; Done += MOST_SECTORS) {
        Write (mDirect, First + Done, MIN (MOST_SECTORS, Count - Done));
      }
    } else if (strcmp (Kind, "files") == 0) {
      UINT64 Sectors = 1 + RandomBelow (&mRandom, Count);

      ReplaceFile (Step % FILE_COUNT, Sectors, RandomBelow (&mRandom, 2) == 0);
    } else if (strcmp (Kind, "large") == 0) {
      ReplaceFile (Step % 2, (Step % 2 == 0) ? Count : 128, FALSE);
    } else {
      RandomStep (First, Count, strcmp (Kind, "mixed") != 0, strcmp (Kind, "read") == 0);
    }
  }
  return 0;
}
