/** @file
  The bcache members that Linux can see.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Scan.h"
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

STATIC VOID
Probe (IN OUT SCAN *Scan, IN CONST CHAR8 *Name)
{
  FILE_DEVICE *File = &Scan->Files[Scan->Count];
  BCACHE_MEMBER *Member = &Scan->Members[Scan->Count];

  if (
    FileDeviceOpen (File, SystemPath ("/dev/%s", Name).Text, FILE_DEVICE_SHARED) &&
    BcacheIsMember (BcacheProbe (&File->Device, Member))) {
    snprintf (File->Name, sizeof (File->Name), "/dev/%.64s", Name);
    Scan->List[Scan->Count++] = Member;
  } else {
    FileDeviceClose (File);
  }
}

VOID
ScanAll (IN OUT SCAN *Scan)
{
  glob_t Devices = SystemList (SystemPath (BLOCK_FOLDER "*"));
  WORD Name;

  while (Scan->Count > 0) {
    FileDeviceClose (&Scan->Files[--Scan->Count]);
  }

  for (UINTN Index = 0; (Index < Devices.gl_pathc) && (Scan->Count < SCAN_MAX_MEMBERS); Index++) {
    Name = PathPart (Devices.gl_pathv[Index], 0);
    if (IsWorthReading (Name.Text)) {
      Probe (Scan, Name.Text);
    }
  }

  globfree (&Devices);
}

BCACHE_MEMBER *
ScanFind (IN SCAN *Scan, IN CONST CHAR8 *Uuid)
{
  for (UINTN Index = 0; Index < Scan->Count; Index++) {
    if (strcmp (UuidText (Scan->Members[Index].DeviceUuid).Text, Uuid) == 0) {
      return &Scan->Members[Index];
    }
  }

  return NULL;
}

STATIC BOOLEAN
IsCacheInSetOf (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Member)
{
  return (Cache->Role == BcacheRoleCache) && (memcmp (Cache->SetUuid, Member->SetUuid, BCACHE_UUID_SIZE) == 0);
}

BCACHE_MEMBER *
ScanFindCache (IN SCAN *Scan, IN CONST BCACHE_MEMBER *Backing)
{
  for (UINTN Index = 0; Index < Scan->Count; Index++) {
    if (IsCacheInSetOf (&Scan->Members[Index], Backing)) {
      return &Scan->Members[Index];
    }
  }

  return NULL;
}

BOOLEAN
ScanHasClone (IN CONST SCAN *Scan, IN CONST BCACHE_MEMBER *Member)
{
  for (CONST BCACHE_MEMBER *Other = Scan->Members; Other < Scan->Members + Scan->Count; Other++) {
    if (
      (Other != Member) && ((memcmp (Other->DeviceUuid, Member->DeviceUuid, BCACHE_UUID_SIZE) == 0) ||
                            ((Member->Role == BcacheRoleCache) && IsCacheInSetOf (Other, Member)))) {
      return TRUE;
    }
  }

  return FALSE;
}

WORD
MemberName (IN CONST BCACHE_MEMBER *Member)
{
  return PathPart (Member->Device->Name, 0);
}
