/** @file
  Who is using a target, and how to make Linux's bcache let go of it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Users.h"
#include "Common/Refusal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#define POLL_MICROSECONDS 100000
#define STOP_POLLS        1200

STATIC BOOLEAN
IsBusy (IN CONST CHAR8 *Path)
{
  int File = open (Path, O_RDONLY | O_EXCL | O_CLOEXEC);

  if (File < 0) {
    return errno == EBUSY;
  }

  close (File);
  return FALSE;
}

BOOLEAN
UsersIncludeBcache (IN CONST TARGET *Target OPTIONAL)
{
  CHAR8 Owner[DRIVE_NAME_SIZE];

  // A volume's own "bcache" is a link to its backing's.
  return (Target != NULL) && (Target->Sysfs[0] != '\0') && AttributeLink (Target->Sysfs, "bcache/..", Owner) &&
         ((Target->Partition != 0) || (strcmp (Owner, Target->Drive) == 0));
}

BOOLEAN
UsersFindVolume (IN CONST TARGET *Backing, OUT CHAR8 *Path)
{
  CHAR8 Name[DRIVE_NAME_SIZE];

  if (!UsersIncludeBcache (Backing) || !AttributeLink (Backing->Sysfs, "bcache/dev", Name)) {
    return FALSE;
  }

  FormatPath (Path, "/dev/%s", Name);
  return TRUE;
}

STATIC BOOLEAN
CheckNoLoopDevice (IN CONST TARGET *Image)
{
  CHAR8 File[PATH_MAX];
  glob_t Loops = { 0 };
  BOOLEAN Busy = FALSE;

  glob (SYSFS_ROOT "/block/loop*/loop/backing_file", 0, NULL, &Loops);
  for (UINTN Index = 0; Index < Loops.gl_pathc; Index++) {
    FILE *Attribute = fopen (Loops.gl_pathv[Index], "re");

    if (Attribute == NULL) {
      continue;
    }

    if (fgets (File, sizeof (File), Attribute) != NULL) {
      File[strcspn (File, "\n")] = '\0';
      Busy |= IsSameDevice (File, Image->Path);
    }

    fclose (Attribute);
  }

  globfree (&Loops);
  return !Busy || REFUSE ("%s is busy: a loop device is attached to it. Detach that with losetup first.", Image->Path);
}

BOOLEAN
UsersCheckIdle (IN CONST TARGET *Target OPTIONAL)
{
  CHAR8 Volume[PATH_MAX];
  BOOLEAN Busy;

  if (Target == NULL) {
    return TRUE;
  }

  if (Target->Sysfs[0] == '\0') {
    return CheckNoLoopDevice (Target);
  }

  Busy = UsersIncludeBcache (Target) ? UsersFindVolume (Target, Volume) && IsBusy (Volume) : IsBusy (Target->Path);
  return !Busy ||
         REFUSE (
           "%s is busy: something on it is mounted, or in use as swap or by LVM, LUKS or RAID. `lsblk %s` shows "
           "what. Release that first.",
           Target->Path,
           Target->Path);
}

BOOLEAN
UsersCheckCacheUnshared (IN CONST TARGET *Cache OPTIONAL, IN CONST TARGET *Backing)
{
  CHAR8 Set[PATH_MAX];
  CHAR8 Link[PATH_MAX];
  CHAR8 Ours[DRIVE_NAME_SIZE];
  CHAR8 Served[DRIVE_NAME_SIZE];
  struct dirent *Entry;
  DIR *Folder;
  BOOLEAN Shared = FALSE;

  if (!UsersIncludeBcache (Cache) || ((Folder = opendir (FormatPath (Set, "%s/bcache/set", Cache->Sysfs))) == NULL)) {
    return TRUE;
  }

  AttributeLink (Backing->Sysfs, ".", Ours);
  while ((Entry = readdir (Folder)) != NULL) {
    if ((strncmp (Entry->d_name, "bdev", 4) == 0) || (strncmp (Entry->d_name, "volume", 6) == 0)) {
      Shared |= !AttributeLink (Set, FormatPath (Link, "%s/..", Entry->d_name), Served) || (strcmp (Served, Ours) != 0);
    }
  }

  closedir (Folder);
  return !Shared ||
         REFUSE ("%s serves another backing, which is running. Stop or disable that volume first.", Cache->Path);
}

BOOLEAN
UsersCheckCacheNamed (IN CONST TARGET *Cache OPTIONAL, IN CONST TARGET *Backing)
{
  CHAR8 Running[DRIVE_NAME_SIZE];
  CHAR8 Named[DRIVE_NAME_SIZE];

  if (!UsersIncludeBcache (Backing) || !AttributeLink (Backing->Sysfs, "bcache/cache/cache0/..", Running)) {
    return TRUE;
  }

  return (UsersIncludeBcache (Cache) && AttributeLink (Cache->Sysfs, ".", Named) && (strcmp (Named, Running) == 0)) ||
         REFUSE (
           "The cache of %s is not lost: it is /dev/%s. Disable with that as --cache, and nothing is discarded.",
           Backing->Path,
           Running);
}

STATIC BOOLEAN
Stop (IN CONST TARGET *Target OPTIONAL, IN CONST CHAR8 *Switch)
{
  if (!UsersIncludeBcache (Target)) {
    return TRUE;
  }

  AttributeWrite (Target->Sysfs, Switch, "1");
  for (UINTN Poll = 0; Poll < STOP_POLLS; Poll++) {
    if (!UsersIncludeBcache (Target) && !IsBusy (Target->Path)) {
      return TRUE;
    }

    usleep (POLL_MICROSECONDS);
  }

  return REFUSE (
    "%s is busy: Linux did not stop its volume. Close the program that has it open, and try again.", Target->Path);
}

BOOLEAN
UsersStop (IN CONST TARGET *Cache OPTIONAL, IN CONST TARGET *Backing)
{
  return Stop (Backing, "bcache/stop") && Stop (Cache, "bcache/set/stop");
}
