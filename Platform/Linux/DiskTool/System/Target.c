/** @file
  Opens a drive, partition or image file for a job.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Target.h"
#include "Common/Refusal.h"
#include "System/DriveList.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

BOOLEAN
TargetFind (OUT TARGET *Target, IN CONST CHAR8 *Path)
{
  struct stat Status;

  memset (Target, 0, sizeof (*Target));
  snprintf (Target->Path, sizeof (Target->Path), "%s", Path);
  if (stat (Path, &Status) != 0) {
    return REFUSE ("%s: %s. `tiercache scan` lists the drives.", Path, strerror (errno));
  }

  if (S_ISREG (Status.st_mode)) {
    return TRUE;
  }

  if (!S_ISBLK (Status.st_mode)) {
    return REFUSE ("%s is neither a block device nor an image file. `tiercache scan` lists the drives.", Path);
  }

  Target->Name = SystemResolve (SystemPath ("/sys/dev/block/%u:%u", major (Status.st_rdev), minor (Status.st_rdev)));
  if (Target->Name.Text[0] == '\0') {
    return REFUSE ("%s is not in sysfs, so what uses it cannot be checked. Mount /sys.", Path);
  }

  Target->Partition = (UINT32)SystemNumber (TargetAttribute (Target, "partition"));
  Target->Drive = DiskOf (Target->Name.Text);
  return TRUE;
}

BOOLEAN
TargetIsImage (IN CONST TARGET *Target)
{
  return Target->Name.Text[0] == '\0';
}

PATH
TargetAttribute (IN CONST TARGET *Target, IN CONST CHAR8 *Attribute)
{
  return SystemPath (BLOCK_FOLDER "%s/%s", Target->Name.Text, Attribute);
}

STATIC BOOLEAN
HasGptHeaderAt (IN BCACHE_DEVICE *Image, IN UINT64 Offset)
{
  UINT8 Sector[BCACHE_SECTOR_SIZE];

  return Image->Read (Image, Offset, sizeof (Sector), Sector) &&
         (memcmp (Sector, GPT_SIGNATURE, strlen (GPT_SIGNATURE)) == 0);
}

STATIC UINT32
ImageBlockSize (IN BCACHE_DEVICE *Image)
{
  BCACHE_MEMBER Member;

  if ((BcacheProbe (Image, &Member) == BcacheOk) && (Member.Role == BcacheRoleBacking)) {
    return Member.BlockSize;
  }

  return (!HasGptHeaderAt (Image, BCACHE_SECTOR_SIZE) && HasGptHeaderAt (Image, SIZE_4KB)) ? SIZE_4KB
                                                                                           : BCACHE_SECTOR_SIZE;
}

STATIC VOID
ChooseBlockSize (IN OUT TARGET *Target)
{
  BCACHE_DEVICE *Device = &Target->File.Device;
  UINT32 Own = TargetIsImage (Target) ? ImageBlockSize (Device) : Device->BlockSize;

  Device->BlockSize = MAX (Own, Target->LeastBlockSize);
  Device->Size -= Device->Size % Device->BlockSize;
}

BOOLEAN
TargetOpen (IN OUT TARGET *Target, IN TARGET_ACCESS Access)
{
  // The page cache would widen writes into the partitions, and answer the reads that check them.
  UINT32 Flags = FILE_DEVICE_DIRECT | ((Access == TargetToWrite) ? FILE_DEVICE_WRITE : FILE_DEVICE_SHARED);

  Flags |= (Access == TargetToShare) ? FILE_DEVICE_WRITE : 0;
  if (!FileDeviceOpen (
        &Target->File, Target->Path, Flags | ((Access == TargetToRehearse) ? FILE_DEVICE_REHEARSE : 0))) {
    return FALSE;
  }

  ChooseBlockSize (Target);

  // udev leaves a locked drive alone, and so never acts on a half-finished one.
  if (!TargetIsImage (Target) && (Access == TargetToWrite)) {
    flock (Target->File.Descriptor, LOCK_EX);
  }

  Target->Device = &Target->File.Device;
  if (Target->WindowSize != 0) {
    Target->Device = WindowOpen (&Target->Window, Target->Device, Target->WindowOffset, Target->WindowSize);
  }

  return TRUE;
}

VOID
TargetClose (IN OUT TARGET *Target)
{
  if (Target->Device != NULL) {
    FileDeviceClose (&Target->File);
    Target->Device = NULL;
  }
}

BOOLEAN
TargetCloseChanged (IN OUT TARGET *Target)
{
  BOOLEAN IsDrive = (Target->Device != NULL) && !TargetIsImage (Target);
  BOOLEAN Ok = TRUE;

  // EINVAL: the device cannot have partitions.
  if (IsDrive && (Target->Partition == 0) && (ioctl (Target->File.Descriptor, BLKRRPART) != 0) && (errno != EINVAL)) {
    Ok = REFUSE (
      "Linux still has the old partitions of %s (%s). Restart before you use it.", Target->Path, strerror (errno));
  }

  TargetClose (Target);
  if (IsDrive) {
    SystemWrite (TargetAttribute (Target, "uevent"), "change");
  }

  return Ok;
}

VOID
TargetBindPlan (IN CONST TARGET *Target, IN OUT PLAN *Plan)
{
  CONST struct stat *Identity = &Target->File.Identity;
  BOOLEAN IsImage = TargetIsImage (Target);
  DRIVE_LIST *List = DriveListRead ();
  CONST DRIVE *Drive = DriveListFind (List, Target->Drive.Text);
  UINT64 Facts[] = {
    IsImage ? Identity->st_dev : Identity->st_rdev,
    // Linux gives a new sequence number to every drive that is plugged in.
    IsImage ? Identity->st_ino : SystemNumber (SystemPath (BLOCK_FOLDER "%s/diskseq", Target->Drive.Text)),
    Target->WindowOffset,
    Target->Device->Size,
  };

  PlanBind (Plan, Facts, sizeof (Facts));
  PlanBind (Plan, Target->PartitionGuid, GUID_SIZE);
  if (Drive != NULL) {
    PlanBind (Plan, Drive->Serial, strlen (Drive->Serial));
  }

  free (List);
}
