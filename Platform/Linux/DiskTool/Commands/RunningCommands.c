/** @file
  The subcommands that look after running volumes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "System/Drive.h"
#include "Runtime/Guard.h"
#include "Common/Json.h"
#include "System/System.h"

#include <errno.h>
#include <string.h>

int
GuardCommand (int Count, char **Arguments)
{
  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  SystemLock ();
  GuardAll ();
  return 0;
}

STATIC BOOLEAN
SetMode (IN CONST CHAR8 *Volume, IN CONST CHAR8 *Mode)
{
  WORD Backing = SystemRead (SystemPath (BLOCK_FOLDER "%s/bcache/backing_dev_name", Volume));
  BOOLEAN Writeback = strcmp (Mode, "writeback") == 0;

  if (!SystemHolds (SystemPath (BLOCK_FOLDER "%s/bcache/running", Volume), "1")) {
    Complain ("%s is not a running volume. 'tiercache status' lists those that are.", Volume);
  } else if (Writeback && !SystemHas (SystemPath (BLOCK_FOLDER "%s/bcache/cache", Volume))) {
    Complain ("/dev/%s has no cache to write to. Reconnect the fast drive, or run 'tiercache attach'.", Volume);
  } else if (Writeback && !GuardDisableWriteCache (Backing.Text)) {
    Complain (
      "The write cache of /dev/%s cannot be turned off, so writeback could lose data in a power cut. The mode is "
      "unchanged.",
      Backing.Text);
  } else if (!SystemWrite (SystemPath (BLOCK_FOLDER "%s/bcache/cache_mode", Volume), Mode)) {
    Complain ("Linux refused the mode '%s' for /dev/%s: %s.", Mode, Volume, strerror (errno));
  } else {
    return TRUE;
  }

  return FALSE;
}

int
SetModeCommand (int Count, char **Arguments)
{
  BOOLEAN Set;

  if (Count != 3) {
    return ShowUsage ();
  }

  SystemLock ();
  Set = SetMode (DeviceName (Arguments[1]).Text, Arguments[2]);
  GuardAll ();
  return Set ? 0 : EXIT_REFUSED;
}

STATIC VOID
WriteFlag (IN CONST CHAR8 *Key, IN BOOLEAN Known, IN BOOLEAN Value)
{
  if (Known) {
    JsonBoolean (Key, Value);
  } else {
    JsonString (Key, NULL);
  }
}

int
HealthCommand (int Count, char **Arguments)
{
  DRIVE_HEALTH Health = { 0 };
  WRITE_CACHE WriteCache;
  BOOLEAN Known;
  WORD Disk;

  if (Count != 2) {
    return ShowUsage ();
  }

  Disk = DiskOf (DeviceName (Arguments[1]).Text);
  if (!SystemHas (SystemPath (BLOCK_FOLDER "%s", Disk.Text))) {
    Complain ("%s is not a block device.", Arguments[1]);
    return EXIT_REFUSED;
  }

  WriteCache = DriveWriteCache (Disk.Text);
  Known = DriveHealth (Disk.Text, &Health);
  JsonOpen (NULL, '{');
  WriteFlag ("write_cache", WriteCache != WriteCacheUnknown, WriteCache == WriteCacheOn);
  WriteFlag ("critical_warning", Known, Health.CriticalWarning);
  if (Known) {
    JsonNumber ("wear_percent", Health.WearPercent);
  } else {
    JsonString ("wear_percent", NULL);
  }

  JsonClose ('}');
  return 0;
}
