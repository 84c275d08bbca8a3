/** @file
  What a block device has done since boot, and what it is doing.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Activity.h"
#include "System/Settings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define STAT_SIZE 512

STATIC UINT64
TakeNumber (IN OUT CHAR8 **Text)
{
  return strtoull (*Text, Text, 10);
}

STATIC BLOCK_FLOW
TakeFlow (IN OUT CHAR8 **Text)
{
  BLOCK_FLOW Flow;

  Flow.Requests = TakeNumber (Text);
  Flow.Merges = TakeNumber (Text);
  Flow.Sectors = TakeNumber (Text);
  Flow.Milliseconds = TakeNumber (Text);
  return Flow;
}

STATIC PATH
SwitchOf (IN CONST CHAR8 *Name)
{
  return SystemPath (BLOCK_FOLDER "%s/queue/iostats", DiskOf (Name).Text);
}

BOOLEAN
CountersAreOn (IN CONST CHAR8 *Name)
{
  return SystemHolds (SwitchOf (Name), "1");
}

VOID
CountersEnable (IN CONST CHAR8 *Name)
{
  if (!CountersAreOn (Name)) {
    SystemWrite (SwitchOf (Name), "1");
  }
}

STATIC PATH
StatOf (IN CONST CHAR8 *Name)
{
  return SystemPath (BLOCK_FOLDER "%s/stat", Name);
}

/** An empty line gives zeros. **/
STATIC BLOCK_COUNTERS
ParseCounters (IN CHAR8 *Next)
{
  BLOCK_COUNTERS Counters;

  Counters.Read = TakeFlow (&Next);
  Counters.Write = TakeFlow (&Next);
  Counters.UnderWay = TakeNumber (&Next);

  // Two times lie in between.
  (VOID) TakeNumber (&Next);
  (VOID) TakeNumber (&Next);
  Counters.Discard = TakeFlow (&Next);
  return Counters;
}

int
CountersOpen (IN CONST CHAR8 *Name)
{
  return open (StatOf (Name).Text, O_RDONLY | O_CLOEXEC);
}

BLOCK_COUNTERS
CountersRead (IN int File)
{
  CHAR8 Line[STAT_SIZE] = "";

  return (pread (File, Line, sizeof (Line) - 1, 0) > 0) ? ParseCounters (Line) : (BLOCK_COUNTERS){ 0 };
}

STATIC BLOCK_COUNTERS
CountersOf (IN CONST CHAR8 *Name)
{
  CHAR8 Line[STAT_SIZE] = "";

  SystemReadBytes (StatOf (Name), Line, sizeof (Line) - 1);
  return ParseCounters (Line);
}

STATIC UINT64
WrittenOrDiscarded (IN BLOCK_COUNTERS Counters)
{
  return Counters.Write.Sectors + Counters.Discard.Sectors;
}

UINT64
SectorsChanged (IN CONST CHAR8 *Name)
{
  return WrittenOrDiscarded (CountersOf (Name));
}

STATIC VOID
AddUnderWay (IN OUT ACTIVITY *Activity, IN PATH File)
{
  WORD Line = SystemRead (File);
  CHAR8 *Next = Line.Text;

  Activity->ReadsUnderWay += TakeNumber (&Next);
  Activity->WritesUnderWay += TakeNumber (&Next);
}

ACTIVITY
ActivityOf (IN CONST CHAR8 *Name)
{
  ACTIVITY Activity = { 0 };
  BLOCK_COUNTERS Counters;

  // A drive counts its partitions' requests as under way, and a volume does not.
  glob_t Partitions = SystemList (SystemPath (BLOCK_FOLDER "%s/bcache*p*/inflight", Name));

  AddUnderWay (&Activity, SystemPath (BLOCK_FOLDER "%s/inflight", Name));
  for (UINTN Index = 0; Index < Partitions.gl_pathc; Index++) {
    WORD Partition = PathPart (Partitions.gl_pathv[Index], 1);

    AddUnderWay (&Activity, SystemPath (BLOCK_FOLDER "%s/%s/inflight", Name, Partition.Text));
  }

  globfree (&Partitions);

  // Last, so that a request that has just ended is in one figure or the other.
  Counters = CountersOf (Name);
  Activity.Read = Counters.Read.Sectors * BCACHE_SECTOR_SIZE;
  Activity.Written = WrittenOrDiscarded (Counters) * BCACHE_SECTOR_SIZE;
  return Activity;
}
