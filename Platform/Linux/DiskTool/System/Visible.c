/** @file
  The bcache members that Linux can see.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Visible.h"
#include "Common/Refusal.h"
#include "System/Table.h"

#include <stdio.h>
#include <string.h>

/** Leaves out empty slots, and what is slow to open or cannot be a member that firmware saw. **/
STATIC BOOLEAN
IsWorthReading (IN CONST CHAR8 *Name)
{
  STATIC CONST CHAR8 *CONST Skipped[] = { "bcache", "fd", "sr", "ram", "zram" };

  for (UINTN Index = 0; Index < ARRAY_SIZE (Skipped); Index++) {
    if (strncmp (Name, Skipped[Index], strlen (Skipped[Index])) == 0) {
      return FALSE;
    }
  }

  return !SystemHolds (SystemPath (BLOCK_FOLDER "%s/size", Name), "0") && SystemHas (SystemPath ("/dev/%s", Name));
}

BOOLEAN
OpenByName (OUT FILE_DEVICE *File, IN CONST CHAR8 *Name, IN UINT32 Flags)
{
  if (!FileDeviceOpen (File, SystemPath ("/dev/%s", Name).Text, Flags | FILE_DEVICE_DIRECT)) {
    return FALSE;
  }

  snprintf (File->Name, sizeof (File->Name), "/dev/%.64s", Name);
  return TRUE;
}

BCACHE_MEMBER *
VisibleAdd (IN OUT VISIBLE *Visible, IN CONST CHAR8 *Name)
{
  FILE_DEVICE *File = &Visible->Files[Visible->Count];
  BCACHE_MEMBER *Member = &Visible->Members[Visible->Count];

  for (UINTN Index = 0; Index < Visible->Count; Index++) {
    if (strcmp (MemberName (Visible->List[Index]).Text, Name) == 0) {
      return Visible->List[Index];
    }
  }

  if (Visible->Count == MAX_VISIBLE_MEMBERS) {
    RefusalSet ("There are over %d bcache drives. Unplug those that are not needed.", MAX_VISIBLE_MEMBERS);
    return NULL;
  }

  if (!OpenByName (File, Name, FILE_DEVICE_SHARED)) {
    return NULL;
  }

  if (!BcacheIsMember (BcacheProbe (&File->Device, Member))) {
    RefusalSet ("%s %s.", File->Name, BcacheStatusText (Member->Status));
    FileDeviceClose (File);
    return NULL;
  }

  Visible->List[Visible->Count++] = Member;
  return Member;
}

VOID
VisibleAddAll (IN OUT VISIBLE *Visible)
{
  glob_t Devices = SystemList (SystemPath (BLOCK_FOLDER "*"));

  VisibleClose (Visible);
  for (UINTN Index = 0; Index < Devices.gl_pathc; Index++) {
    WORD Name = PathPart (Devices.gl_pathv[Index], 0);
    CONST BCACHE_MEMBER *Member = IsWorthReading (Name.Text) ? VisibleAdd (Visible, Name.Text) : NULL;

    if ((Member != NULL) && BcacheIsMirrorLeg (Member)) {
      FileDeviceClose (&Visible->Files[--Visible->Count]);
    }
  }

  globfree (&Devices);
}

VOID
VisibleClose (IN OUT VISIBLE *Visible)
{
  while (Visible->Count > 0) {
    FileDeviceClose (&Visible->Files[--Visible->Count]);
  }
}

BCACHE_MEMBER *
VisibleFind (IN VISIBLE *Visible, IN CONST CHAR8 *Uuid)
{
  for (UINTN Index = 0; Index < Visible->Count; Index++) {
    if (strcmp (UuidText (Visible->List[Index]->DeviceUuid).Text, Uuid) == 0) {
      return Visible->List[Index];
    }
  }

  return NULL;
}

WORD
MemberName (IN CONST BCACHE_MEMBER *Member)
{
  return PathPart (Member->Device->Name, 0);
}
