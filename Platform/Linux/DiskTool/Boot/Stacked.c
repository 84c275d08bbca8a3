/** @file
  Members on LUKS, LVM, md or multipath.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Stacked.h"
#include "System/Table.h"

#include <blkid/blkid.h>
#include <stdlib.h>
#include <string.h>

STATIC BOOLEAN
FileContains (IN PATH Path, IN CONST CHAR8 *Part)
{
  CHAR8 *Text = SystemReadText (Path);
  BOOLEAN Found = strstr (Text, Part) != NULL;

  free (Text);
  return Found;
}

BOOLEAN
StackedIsOnOthers (IN CONST BCACHE_MEMBER *Member)
{
  glob_t Lower = SystemList (SystemPath (BLOCK_FOLDER "%s/slaves/*", MemberName (Member).Text));
  BOOLEAN Stacked = Lower.gl_pathc > 0;

  globfree (&Lower);
  return Stacked;
}

BOOLEAN
StackedIsPath (IN CONST BCACHE_MEMBER *Member)
{
  WORD Number = SystemRead (SystemPath (BLOCK_FOLDER "%s/dev", DiskOf (MemberName (Member).Text).Text));

  // udev stores a device's properties before it runs any program for it.
  return FileContains (SystemPath ("/run/udev/data/b%s", Number.Text), "E:DM_MULTIPATH_DEVICE_PATH=1\n");
}

BOOLEAN
StackedHasSet (IN CONST VISIBLE *Visible, IN CONST UINT8 *SetUuid)
{
  for (UINTN Index = 0; Index < Visible->Count; Index++) {
    CONST BCACHE_MEMBER *Member = Visible->List[Index];

    if ((memcmp (Member->SetUuid, SetUuid, BCACHE_UUID_SIZE) == 0) && StackedIsPath (Member)) {
      return TRUE;
    }
  }

  return FileContains (SystemPath ("/etc/tiercache/stacked-sets"), UuidText (SetUuid).Text);
}

BOOLEAN
StackedMayHideMembers (VOID)
{
  STATIC CONST CHAR8 *CONST Types[] = { "crypto_LUKS", "LVM2_member", "linux_raid_member" };
  BOOLEAN Found = FALSE;
  blkid_cache Devices;

  if (blkid_get_cache (&Devices, "/dev/null") != 0) {
    return FALSE;
  }

  for (UINTN Index = 0; !Found && (Index < ARRAY_SIZE (Types)); Index++) {
    Found = blkid_find_dev_with_tag (Devices, "TYPE", Types[Index]) != NULL;
  }

  blkid_put_cache (Devices);
  return Found;
}
