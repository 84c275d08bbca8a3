/** @file
  Reads the kernel's log.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/KernelLog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_DEVICES 32

/// A flood must not keep the service from acting on it.
#define MAX_RECORDS_AT_ONCE 20000

/// The largest bucket that we make. No read of a cache crosses a bucket, so one bad sector is one place.
#define PLACE_SECTORS 1024

typedef struct {
  WORD Name;
  UINTN FailedReads;
  UINT64 OwnErrors; ///< Of a backing.
  UINTN PlaceCount;
  UINT64 Places[MAX_BAD_PLACES];
} TALLY;

STATIC int mLog = -1;
STATIC TALLY mTallies[MAX_DEVICES];
STATIC UINTN mNextTally;
STATIC BOOLEAN mAnyDirtyReads;
STATIC UINT64 mBlamesDue; ///< Linux follows each failed read of dirty data with a line that blames the backing.

STATIC TALLY *
TallyOf (IN CONST CHAR8 *Name)
{
  TALLY *Tally;

  for (Tally = mTallies; Tally < mTallies + MAX_DEVICES; Tally++) {
    if (strcmp (Tally->Name.Text, Name) == 0) {
      return Tally;
    }
  }

  Tally = &mTallies[mNextTally++ % MAX_DEVICES];
  *Tally = (TALLY){ .Name = PathPart (Name, 0) };
  return Tally;
}

STATIC VOID
CountPlace (IN OUT TALLY *Tally, IN UINT64 Place)
{
  for (UINTN Index = 0; Index < Tally->PlaceCount; Index++) {
    if (Tally->Places[Index] == Place) {
      return;
    }
  }

  if (Tally->PlaceCount < MAX_BAD_PLACES) {
    Tally->Places[Tally->PlaceCount++] = Place;
  }
}

/** Such as "bcache: bch_count_io_errors() nvme1n1: IO error on reading from cache, recovering." **/
STATIC BOOLEAN
ReadName (IN CONST CHAR8 *Message, OUT WORD *Name)
{
  return sscanf (Message, "%*s %*s %64[^:]", Name->Text) == 1;
}

STATIC VOID
NoteBcache (IN CONST CHAR8 *Message)
{
  WORD Name;

  if ((strstr (Message, "IO error on reading from cache") != NULL) && ReadName (Message, &Name)) {
    TallyOf (Name.Text)->FailedReads++;
  } else if (strstr (Message, "IO error on reading dirty data") != NULL) {
    mAnyDirtyReads = TRUE;
    mBlamesDue++;
  } else if ((strstr (Message, "IO error on backing device") != NULL) && ReadName (Message, &Name)) {
    TallyOf (Name.Text)->OwnErrors += mBlamesDue == 0;
    mBlamesDue -= mBlamesDue != 0;
  } else if (sscanf (Message, "%*s %*s registered backing device %64s", Name.Text) == 1) {
    TallyOf (Name.Text)->OwnErrors = 0;
  } else if (sscanf (Message, "%*s %*s registered cache device %64s", Name.Text) == 1) {
    TallyOf (Name.Text)->FailedReads = 0;
    TallyOf (DiskOf (Name.Text).Text)->PlaceCount = 0;
  }
}

/** Such as "critical medium error, dev nvme1n1, sector 2048 op 0x0:(READ) flags 0x0". **/
STATIC VOID
NoteBlockLayer (IN CONST CHAR8 *Message)
{
  CONST CHAR8 *Facts = strstr (Message, "error, dev ");
  CHAR8 Sector[24];
  WORD Disk;

  if (
    (Facts != NULL) && (strstr (Facts, "(READ)") != NULL) &&
    (sscanf (Facts, "error, dev %64[^,], sector %20[0-9]", Disk.Text, Sector) == 2)) {
    CountPlace (TallyOf (Disk.Text), strtoull (Sector, NULL, 10) / PLACE_SECTORS);
  }
}

int
KernelLogOpen (VOID)
{
  mLog = open (SystemPath ("/dev/kmsg").Text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  return mLog;
}

BOOLEAN
KernelLogRead (VOID)
{
  STATIC CHAR8 Record[2 * SIZE_4KB + 1];
  BOOLEAN Spoke = FALSE;

  for (UINTN Count = 0; Count < MAX_RECORDS_AT_ONCE; Count++) {
    ssize_t Length = read (mLog, Record, sizeof (Record) - 1);
    CONST CHAR8 *Message;

    // EPIPE: some records were overwritten, and the next read goes on after them.
    if ((Length <= 0) && ((Length == 0) || (errno != EPIPE))) {
      break;
    }

    // A record is its priority, other fields, a semicolon and the message. Only the kernel's priorities are below 8.
    Record[MAX (Length, 0)] = '\0';
    Message = strchr (Record, ';');
    if ((Message == NULL) || (strtoul (Record, NULL, 10) >= 8)) {
      continue;
    }

    if (strncmp (Message + 1, "bcache: ", strlen ("bcache: ")) == 0) {
      NoteBcache (Message + 1);
      Spoke = TRUE;
    } else {
      NoteBlockLayer (Message + 1);
    }
  }

  return Spoke;
}

UINTN
KernelLogFailedReads (IN CONST CHAR8 *Cache)
{
  return TallyOf (Cache)->FailedReads;
}

UINTN
KernelLogBadPlaces (IN CONST CHAR8 *Cache)
{
  return TallyOf (DiskOf (Cache).Text)->PlaceCount;
}

BOOLEAN
KernelLogHasFailedDirtyReads (VOID)
{
  return mAnyDirtyReads;
}

UINT64
KernelLogOwnErrors (IN CONST CHAR8 *Backing)
{
  return TallyOf (Backing)->OwnErrors;
}
