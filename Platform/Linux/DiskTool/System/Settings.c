/** @file
  bcache's attributes in sysfs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Settings.h"
#include "Common/Device.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CACHE_ERROR_MODULUS 4096

STATIC PATH
SettingPath (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute)
{
  return SystemPath (BLOCK_FOLDER "%s/bcache/%s", Member, Attribute);
}

WORD
SettingRead (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute)
{
  return SystemRead (SettingPath (Member, Attribute));
}

BOOLEAN
SettingIs (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute, IN CONST CHAR8 *Value)
{
  return SystemHolds (SettingPath (Member, Attribute), Value);
}

UINT64
SettingAmount (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute)
{
  STATIC CONST CHAR8 Units[] = "kMGTP";
  WORD Text = SettingRead (Member, Attribute);
  CHAR8 *End;
  double Amount = strtod (Text.Text, &End);
  CONST CHAR8 *Unit = (*End != '\0') ? strchr (Units, *End) : NULL;

  return (Amount <= 0) ? 0 : (UINT64)(Amount * (double)((Unit != NULL) ? 1ULL << (10 * (Unit - Units + 1)) : 1));
}

BOOLEAN
SettingWrite (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute, IN CONST CHAR8 *Value)
{
  return SystemWrite (SettingPath (Member, Attribute), Value);
}

BOOLEAN
SettingEnsure (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute, IN CONST CHAR8 *Number)
{
  return (SettingAmount (Member, Attribute) == strtoull (Number, NULL, 10)) || SettingWrite (Member, Attribute, Number);
}

BOOLEAN
SettingRewriteSuperblock (IN CONST LIVE_BACKING *Live)
{
  int File = open (SettingPath (Live->Name.Text, "label").Text, O_WRONLY | O_CLOEXEC);
  BOOLEAN Written;

  if (File < 0) {
    return FALSE;
  }

  Written = write (File, Live->Label, BCACHE_LABEL_SIZE) == BCACHE_LABEL_SIZE;
  close (File);
  return Written;
}

STATIC BCACHE_STATE
ReadState (IN CONST CHAR8 *Name)
{
  WORD Word = SettingRead (Name, "state");

  for (BCACHE_STATE State = BcacheStateClean; State < BcacheStateStale; State++) {
    if (strcmp (Word.Text, BcacheStateName (State)) == 0) {
      return State;
    }
  }

  return (strcmp (Word.Text, "inconsistent") == 0) ? BcacheStateStale : BcacheStateNone;
}

BOOLEAN
LiveBackingRead (IN CONST CHAR8 *Name, OUT LIVE_BACKING *Live)
{
  WORD Modes = SettingRead (Name, "cache_mode");
  CONST CHAR8 *Chosen = strchr (Modes.Text, '[');

  if (Chosen == NULL) {
    return FALSE;
  }

  Live->Mode = BcacheModeWritethrough;
  while ((Live->Mode < BcacheModeNone) &&
         (strncmp (Chosen + 1, BcacheModeName (Live->Mode), strlen (BcacheModeName (Live->Mode))) != 0)) {
    Live->Mode++;
  }

  // A volume's own folder "bcache" is a link to its backing's.
  Live->Name = SystemResolve (SettingPath (Name, ".."));
  Live->Uuid = SettingRead (Name, "backing_dev_uuid");
  Live->Volume = SystemResolve (SettingPath (Name, "dev"));
  Live->Cache = SystemResolve (SettingPath (Name, "cache/cache0/.."));
  Live->State = ReadState (Name);

  // The kernel ends the label with a line break.
  memset (Live->Label, 0, sizeof (Live->Label));
  SystemReadBytes (SettingPath (Name, "label"), Live->Label, sizeof (Live->Label) - 1);
  Live->Label[MAX (strlen (Live->Label), 1) - 1] = '\0';
  return TRUE;
}

LIVE_BACKINGS
LiveBackingList (VOID)
{
  glob_t Found = SystemList (SettingPath ("*", "cache_mode"));
  LIVE_BACKINGS List = { AllocateOrExit (Found.gl_pathc * sizeof (LIVE_BACKING)), 0 };

  for (UINTN Index = 0; Index < Found.gl_pathc; Index++) {
    WORD Name = PathPart (Found.gl_pathv[Index], 2);
    LIVE_BACKING *Live = &List.Items[List.Count];

    if (LiveBackingRead (Name.Text, Live) && (strcmp (Live->Name.Text, Name.Text) == 0)) {
      List.Count++;
    }
  }

  globfree (&Found);
  return List;
}

BOOLEAN
LiveIsLinked (IN CONST CHAR8 *Backing)
{
  return SystemHas (SettingPath (Backing, "cache"));
}

UINTN
CacheErrors (IN CONST CHAR8 *Backing)
{
  // The upper half of the range is printed as negative.
  return SystemNumber (SettingPath (Backing, "cache/cache0/io_errors")) % CACHE_ERROR_MODULUS;
}

UINT64
BackingErrors (IN CONST CHAR8 *Backing)
{
  return SystemNumber (SettingPath (Backing, "io_errors"));
}
