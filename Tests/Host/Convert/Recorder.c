/** @file
  Runs a job on image files, and logs each write and flush, from which a test builds every power cut.

    Recorder JOB FLAGS BLOCK_SIZE CACHE BACKING LOG [FAILING_REQUEST]

  A record is a device number, an offset and a length, each a UINT64, then the old data and the new.
  Length 0 is a flush.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Planner.h"
#include "Common/LibraryServices.h"
#include "Common/Refusal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  BCACHE_DEVICE Device;
  UINT64 Number;
  int File;
} IMAGE;

STATIC FILE *mLog;
STATIC long mRequestsUntilFailure = -1;

STATIC IMAGE *
CheckRequest (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length)
{
  if ((Offset % This->BlockSize != 0) || (Length % This->BlockSize != 0) || (Offset + Length > This->Size)) {
    abort ();
  }

  return BASE_CR (This, IMAGE, Device);
}

STATIC BOOLEAN
Record (IN CONST IMAGE *Image, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Data)
{
  UINT64 Header[] = { Image->Number, Offset, Length };
  UINT8 *Old = AllocateOrExit (Length);
  BOOLEAN Done;

  Done = (mRequestsUntilFailure-- != 0) && (pread (Image->File, Old, Length, (off_t)Offset) == (ssize_t)Length) &&
         (fwrite (Header, sizeof (Header), 1, mLog) == 1) && (fwrite (Old, 1, Length, mLog) == Length) &&
         (fwrite (Data, 1, Length, mLog) == Length);
  free (Old);
  return Done;
}

STATIC BOOLEAN
ImageRead (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  return pread (CheckRequest (This, Offset, Length)->File, Buffer, Length, (off_t)Offset) == (ssize_t)Length;
}

STATIC BOOLEAN
ImageWrite (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, CONST VOID *Buffer)
{
  IMAGE *Image = CheckRequest (This, Offset, Length);

  return Record (Image, Offset, Length, Buffer) &&
         (pwrite (Image->File, Buffer, Length, (off_t)Offset) == (ssize_t)Length);
}

STATIC BOOLEAN
ImageFlush (BCACHE_DEVICE *This)
{
  return Record (CheckRequest (This, 0, 0), 0, 0, "");
}

STATIC BCACHE_DEVICE *
ImageOpen (OUT IMAGE *Image, IN UINT64 Number, IN CONST CHAR8 *Path, IN CONST CHAR8 *BlockSize)
{
  Image->Number = Number;
  Image->File = open (Path, O_RDWR);
  Image->Device = (BCACHE_DEVICE){ Path,
                                   (UINT64)lseek (Image->File, 0, SEEK_END),
                                   (UINT32)strtoul (BlockSize, NULL, 0),
                                   FALSE,
                                   ImageRead,
                                   ImageWrite,
                                   ImageFlush };
  return &Image->Device;
}

int
main (int Count, char **Words)
{
  STATIC JOB Job;
  STATIC IMAGE Images[2];
  BOOLEAN Done;

  if ((Count < 7) || ((mLog = fopen (Words[6], "w")) == NULL)) {
    return 2;
  }

  while ((Job.Kind < JobKindCount - 1) && (strcmp (JobName (Job.Kind), Words[1]) != 0)) {
    Job.Kind++;
  }

  if (Count > 7) {
    mRequestsUntilFailure = strtol (Words[7], NULL, 0);
  }

  Job.Flags = (UINT32)strtoul (Words[2], NULL, 0);
  Job.Host = &gLibraryServices;
  Job.Cache = ImageOpen (&Images[0], 0, Words[4], Words[3]);
  Job.Backing = ImageOpen (&Images[1], 1, Words[5], Words[3]);
  Done = JobPlan (&Job) && PlanRun (&Job.Plan, stdout);
  fputs (Done ? "" : RefusalText (), stderr);
  JobFree (&Job);
  fclose (mLog);
  return Done ? 0 : 1;
}
