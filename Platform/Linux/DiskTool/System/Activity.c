/** @file
  What a block device has done since boot, and what it is doing.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Activity.h"
#include "System/Settings.h"

#include <stdlib.h>

/// A column of a block device's "stat", from 0.
#define STAT_SECTORS_READ 2

STATIC UINT64
Column (IN WORD Line, IN UINTN Index)
{
  CHAR8 *Next = Line.Text;
  UINT64 Value;

  do {
    Value = strtoull (Next, &Next, 10);
  } while (Index-- > 0);

  return Value;
}

STATIC VOID
AddUnderWay (IN OUT ACTIVITY *Activity, IN PATH File)
{
  WORD Line = SystemRead (File);

  Activity->ReadsUnderWay += Column (Line, 0);
  Activity->WritesUnderWay += Column (Line, 1);
}

ACTIVITY
ActivityOf (IN CONST CHAR8 *Name)
{
  ACTIVITY Activity = { 0 };

  // A drive counts its partitions' requests as under way, and a volume does not.
  glob_t Partitions = SystemList (SystemPath (BLOCK_FOLDER "%s/bcache*p*/inflight", Name));

  AddUnderWay (&Activity, SystemPath (BLOCK_FOLDER "%s/inflight", Name));
  for (UINTN Index = 0; Index < Partitions.gl_pathc; Index++) {
    WORD Partition = PathPart (Partitions.gl_pathv[Index], 1);

    AddUnderWay (&Activity, SystemPath (BLOCK_FOLDER "%s/%s/inflight", Name, Partition.Text));
  }

  globfree (&Partitions);

  // Last, so that a request that has just ended is in one figure or the other.
  Activity.Read = Column (SystemRead (SystemPath (BLOCK_FOLDER "%s/stat", Name)), STAT_SECTORS_READ);
  Activity.Read *= BCACHE_SECTOR_SIZE;
  Activity.Written = SectorsChanged (Name) * BCACHE_SECTOR_SIZE;
  return Activity;
}
