/** @file
  Keeps both drives' own write caches off for as long as a volume writes back.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/WriteCache.h"
#include "System/Drive.h"
#include "System/State.h"

#include <string.h>

#define NEEDED   "needed"
#define UNNEEDED "unneeded"

STATIC BOOLEAN
DisableOnDrive (IN CONST CHAR8 *Disk)
{
  WRITE_CACHE Found = DriveWriteCache (Disk);

  // A cache that the owner turned off gets no record, and so is never turned on.
  if (StateHas (StateWriteCacheOff, Disk) || (Found == WriteCacheOn)) {
    StateWrite (StateWriteCacheOff, Disk, NEEDED);
  }

  return (Found == WriteCacheOff) || DriveSetWriteCache (Disk, WriteCacheOff);
}

BOOLEAN
WriteCacheDisable (IN CONST CHAR8 *Name)
{
  WORD Disk = DiskOf (Name);
  glob_t Lower = SystemList (SystemPath (BLOCK_FOLDER "%s/slaves/*", Disk.Text));
  BOOLEAN Off = (Lower.gl_pathc > 0) || DisableOnDrive (Disk.Text);

  for (UINTN Index = 0; Index < Lower.gl_pathc; Index++) {
    Off = WriteCacheDisable (PathPart (Lower.gl_pathv[Index], 0).Text) && Off;
  }

  globfree (&Lower);
  return Off;
}

VOID
WriteCacheBeginRound (VOID)
{
  glob_t Records = SystemList (StatePath (StateWriteCacheOff, "*"));

  for (UINTN Index = 0; Index < Records.gl_pathc; Index++) {
    StateWrite (StateWriteCacheOff, PathPart (Records.gl_pathv[Index], 0).Text, UNNEEDED);
  }

  globfree (&Records);
}

VOID
WriteCacheEndRound (VOID)
{
  glob_t Records = SystemList (StatePath (StateWriteCacheOff, "*"));

  for (UINTN Index = 0; Index < Records.gl_pathc; Index++) {
    WORD Disk = PathPart (Records.gl_pathv[Index], 0);

    if (
      (strcmp (StateRead (StateWriteCacheOff, Disk.Text).Text, UNNEEDED) == 0) &&
      DriveSetWriteCache (Disk.Text, WriteCacheOn)) {
      StateRemove (StateWriteCacheOff, Disk.Text);
    }
  }

  globfree (&Records);
}
