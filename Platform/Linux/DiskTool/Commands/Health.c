/** @file
  The subcommand health, which prints what a drive says of itself as JSON.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Health.h"
#include "Commands/Commands.h"
#include "Common/Json.h"
#include "System/System.h"

STATIC VOID
WriteFlag (IN CONST CHAR8 *Key, IN BOOLEAN Known, IN BOOLEAN Value)
{
  if (Known) {
    JsonBoolean (Key, Value);
  } else {
    JsonString (Key, NULL);
  }
}

VOID
PrintHealth (IN CONST DRIVE_HEALTH *Health OPTIONAL)
{
  WriteFlag ("critical_warning", Health != NULL, (Health != NULL) && (Health->CriticalWarning != 0));
  if (Health != NULL) {
    JsonNumber ("critical_warning_bits", Health->CriticalWarning);
  } else {
    JsonString ("critical_warning_bits", NULL);
  }

  if ((Health != NULL) && Health->HasWear) {
    JsonNumber ("wear_percent", Health->WearPercent);
  } else {
    JsonString ("wear_percent", NULL);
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
  PrintHealth (Known ? &Health : NULL);
  JsonClose ('}');
  return 0;
}
