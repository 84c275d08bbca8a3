/** @file
  Decides whether a device is one for this driver to claim.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

/**
  A backup of a member inside its own volume must not count as a clone. We would withdraw the volume, the backup
  would vanish with it, and we would publish the volume again, without end.
**/
STATIC BOOLEAN
IsInsideVolume (IN CONST EFI_DEVICE_PATH_PROTOCOL *Path)
{
  CONST DISK *Disk;
  UINTN Size;

  for (Disk = FirstDisk (); Disk != NULL; Disk = NextDisk (Disk)) {
    if (Disk->Handle != NULL) {
      Size = GetDevicePathSize (Disk->Path);
      if ((GetDevicePathSize (Path) >= Size) && (CompareMem (Path, Disk->Path, Size - END_DEVICE_PATH_LENGTH) == 0)) {
        return TRUE;
      }
    }
  }

  return FALSE;
}

BOOLEAN
ShouldClaim (IN EFI_HANDLE Handle)
{
  EFI_DEVICE_PATH_PROTOCOL *Path = DevicePathFromHandle (Handle);
  EFI_BLOCK_IO_PROTOCOL *BlockIo;
  BCACHE_STATUS Status;

  if (
    EFI_ERROR (gBS->HandleProtocol (Handle, &gEfiBlockIoProtocolGuid, (VOID **)&BlockIo)) ||
    !BlockIo->Media->MediaPresent || (Path == NULL) || (FindMember (Handle) != NULL) || IsHeldLeg (Handle) ||
    IsInsideVolume (Path) || IsKnownNonMember (Handle, BlockIo->Media->MediaId)) {
    return FALSE;
  }

  // A failed read is not remembered: the drive may only be locked until its password is given.
  Status = ProbeDevice (BlockIo);
  if (Status == BcacheNotBcache) {
    RememberNonMember (Handle, BlockIo->Media->MediaId);
  }

  LOG_DEVICE (Path, BcacheIsMember (Status) ? "has a bcache superblock" : BcacheStatusText (Status));
  return BcacheIsMember (Status);
}
