/** @file
  Hands members to the kernel's bcache driver.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Kernel.h"
#include "Runtime/Guard.h"
#include "Common/Host.h"
#include "System/Scan.h"
#include "System/Table.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define BUSY_TRIES        20
#define BUSY_MICROSECONDS 100000

BOOLEAN
KernelHas (IN CONST BCACHE_MEMBER *Member)
{
  return SystemHas (SystemPath (BLOCK_FOLDER "%s/bcache", MemberName (Member).Text));
}

BOOLEAN
KernelRuns (IN CONST BCACHE_MEMBER *Backing)
{
  return SystemHolds (SystemPath (BLOCK_FOLDER "%s/bcache/running", MemberName (Backing).Text), "1");
}

/** The kernel raises no event when a cache joins a running volume, and udev needs one to apply the tuning. **/
STATIC VOID
AnnounceVolumes (VOID)
{
  glob_t List = SystemList (SystemPath (BLOCK_FOLDER "bcache*/bcache"));

  for (UINTN Index = 0; Index < List.gl_pathc; Index++) {
    SystemWrite (SystemPath (BLOCK_FOLDER "%s/uevent", PathPart (List.gl_pathv[Index], 1).Text), "change");
  }

  globfree (&List);
}

VOID
KernelRegister (IN CONST BCACHE_MEMBER *Member)
{
  UINTN Tries = 0;

  if (KernelHas (Member)) {
    return;
  }

  if (
    (Member->Role == BcacheRoleBacking) &&
    ((Member->Mode == BcacheModeWriteback) || (Member->State == BcacheStateDirty))) {
    GuardDisableWriteCache (MemberName (Member).Text);
  }

  // udev claims a disk for a moment after it was written.
  while (!SystemWrite (SystemPath ("/sys/fs/bcache/register"), Member->Device->Name) && (errno == EBUSY) &&
         (++Tries < BUSY_TRIES)) {
    usleep (BUSY_MICROSECONDS);
  }

  AnnounceVolumes ();
}

BOOLEAN
KernelMarkStale (IN OUT BCACHE_MEMBER *Backing)
{
  FILE_DEVICE File;
  BCACHE_MEMBER Fresh;
  BOOLEAN Marked;

  // Exclusive, and read again: only this copy of the superblock cannot have changed.
  Marked = FileDeviceOpen (&File, SystemPath ("%s", Backing->Device->Name).Text, FILE_DEVICE_WRITE) &&
           (BcacheProbe (&File.Device, &Fresh) == BcacheOk) && (Fresh.Role == BcacheRoleBacking) &&
           (Fresh.State != BcacheStateDirty) && (Fresh.State == Backing->State) && (Fresh.Mode == Backing->Mode) &&
           (memcmp (Fresh.DeviceUuid, Backing->DeviceUuid, BCACHE_UUID_SIZE) == 0) &&
           (BcacheReleaseBacking (&gHost, &Fresh, BcacheStateStale) == BcacheOk);
  FileDeviceClose (&File);
  if (Marked) {
    HandOffRenamed (Backing->DeviceUuid, Fresh.DeviceUuid);
    Fresh.Device = Backing->Device;
    *Backing = Fresh;
  }

  return Marked;
}
