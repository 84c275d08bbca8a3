/** @file
  Keeps running volumes safe: a backing's write cache off while bcache may write back to it, no discard, and a halt
  when the cache fails.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Guard.h"
#include "System/Drive.h"
#include "System/System.h"

#include <string.h>
#include <unistd.h>

/// A file for each drive whose cache we turned off, which says whether a volume still needs that.
#define DISABLED STATE_FOLDER "write-cache-off/%s"
#define WARNED   STATE_FOLDER "write-cache-warned/%s"
#define NO_PANIC "/etc/tiercache/no-panic"

STATIC BOOLEAN
DisableOnDrive (IN CONST CHAR8 *Disk)
{
  PATH Record = SystemPath (DISABLED, Disk);

  // This creates no record, so a cache that the owner turned off is never turned on.
  SystemWrite (Record, "needed");
  if (DriveWriteCache (Disk) == WriteCacheOff) {
    return TRUE;
  }

  if (!DriveSetWriteCache (Disk, WriteCacheOff)) {
    return FALSE;
  }

  SystemRecord (Record, "needed");
  return TRUE;
}

BOOLEAN
GuardDisableWriteCache (IN CONST CHAR8 *Name)
{
  WORD Disk = DiskOf (Name);
  glob_t Lower = SystemList (SystemPath (BLOCK_FOLDER "%s/slaves/*", Disk.Text));
  BOOLEAN Off = (Lower.gl_pathc > 0) || DisableOnDrive (Disk.Text);
  UINTN Index;

  for (Index = 0; Index < Lower.gl_pathc; Index++) {
    Off = GuardDisableWriteCache (PathPart (Lower.gl_pathv[Index], 0).Text) && Off;
  }

  globfree (&Lower);
  return Off;
}

STATIC VOID
GuardBacking (IN CONST CHAR8 *Name)
{
  PATH Mode = SystemPath (BLOCK_FOLDER "%s/bcache/cache_mode", Name);
  BOOLEAN Writeback = strstr (SystemRead (Mode).Text, "[writeback]") != NULL;
  BOOLEAN Dirty = SystemHolds (SystemPath (BLOCK_FOLDER "%s/bcache/state", Name), "dirty");

  if ((!Writeback && !Dirty) || GuardDisableWriteCache (Name)) {
    return;
  }

  // A backing that waits for its cache keeps its mode, which is the only sign that its data may be incomplete.
  if (!SystemHolds (SystemPath (BLOCK_FOLDER "%s/bcache/running", Name), "1")) {
    return;
  }

  if (Writeback) {
    Note (
      "warning: the write cache of /dev/%s cannot be turned off, and writeback mode is unsafe with it. %s",
      Name,
      SystemWrite (Mode, "writethrough") ? "The mode is now writethrough." : "Changing the mode failed too.");
  }

  if (Dirty && !SystemHas (SystemPath (WARNED, Name))) {
    SystemRecord (SystemPath (WARNED, Name), "");
    Note (
      "warning: dirty data is going to /dev/%s through its write cache. "
      "Keep the power on, and run 'tiercache mode writethrough' to finish that now.",
      Name);
  }
}

/**
  Left alone, Linux goes on without a failed cache but keeps the backing clean, so the cache's old contents would count
  again at the next boot. Only a panic ends the writes: stop_when_cache_set_failed waits for the volume to be closed.
**/
STATIC VOID
HaltIfCacheFails (IN CONST CHAR8 *Name)
{
  SystemWrite (
    SystemPath (BLOCK_FOLDER "%s/bcache/cache/errors", Name),
    SystemHas (SystemPath (NO_PANIC)) ? "unregister" : "panic");
}

STATIC VOID
DisableDiscard (VOID)
{
  glob_t List = SystemList (SystemPath (BLOCK_FOLDER "*/bcache/discard"));
  WORD Name;
  PATH Switch;
  UINTN Index;

  for (Index = 0; Index < List.gl_pathc; Index++) {
    Name = PathPart (List.gl_pathv[Index], 2);
    Switch = SystemPath (BLOCK_FOLDER "%s/bcache/discard", Name.Text);
    if (SystemHolds (Switch, "1") && SystemWrite (Switch, "0")) {
      Note ("discard is now off on /dev/%s, because it can leave a journal that Linux will not open.", Name.Text);
    }
  }

  globfree (&List);
}

VOID
GuardAll (VOID)
{
  glob_t Disabled = SystemList (SystemPath (DISABLED, "*"));
  glob_t Backings = SystemList (SystemPath (BLOCK_FOLDER "*/bcache/cache_mode"));
  WORD Name;
  UINTN Index;

  // Volumes can share a drive, so each has its say before any cache is turned on.
  for (Index = 0; Index < Disabled.gl_pathc; Index++) {
    SystemWrite (SystemPath (DISABLED, PathPart (Disabled.gl_pathv[Index], 0).Text), "unneeded");
  }

  for (Index = 0; Index < Backings.gl_pathc; Index++) {
    // A volume's own folder links to its backing's, so each would come up twice.
    Name = PathPart (Backings.gl_pathv[Index], 2);
    if (strncmp (Name.Text, "bcache", 6) != 0) {
      HaltIfCacheFails (Name.Text);
      GuardBacking (Name.Text);
    }
  }

  for (Index = 0; Index < Disabled.gl_pathc; Index++) {
    Name = PathPart (Disabled.gl_pathv[Index], 0);
    if (SystemHolds (SystemPath (DISABLED, Name.Text), "unneeded") && DriveSetWriteCache (Name.Text, WriteCacheOn)) {
      unlink (Disabled.gl_pathv[Index]);
    }
  }

  globfree (&Disabled);
  globfree (&Backings);
  DisableDiscard ();
}
