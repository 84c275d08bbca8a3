/** @file
  BOOTX64.EFI for the driver partition and the rescue stick: load the drivers, then boot from a volume.
  It is used when the firmware's variables are erased, or firmware ignores Driver####.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Fallback.h"

#include <Guid/TierCacheVolume.h>
#include <Library/BaseMemoryLib.h>
#include <Library/DevicePathLib.h>
#include <Library/MemoryAllocationLib.h>
#include <Library/UefiBootServicesTableLib.h>
#include <Library/UefiLib.h>
#include <Protocol/LoadedImage.h>
#include <Protocol/SimpleFileSystem.h>

#define DRIVER_PATH     L"\\EFI\\TierCache\\TierCacheDxe.efi"
#define SETUP_PAGE_PATH L"\\EFI\\TierCache\\TierCacheSetupDxe.efi"

STATIC
VOID
LoadDrivers (IN EFI_HANDLE Device)
{
  EFI_STATUS Status;

  Status = StartFile (Device, DRIVER_PATH);
  if (!EFI_ERROR (Status)) {
    // Optional, and not needed to boot.
    StartFile (Device, SETUP_PAGE_PATH);
  } else if ((Status == EFI_ACCESS_DENIED) || (Status == EFI_SECURITY_VIOLATION)) {
    Print (L"TierCache: Secure Boot refused the driver. Sign it with a key in db, or turn Secure Boot off.\n");
  } else if (Status != EFI_ALREADY_STARTED) {
    Print (L"TierCache: %s did not load: %r. Start from a rescue stick.\n", DRIVER_PATH, Status);
  }
}

// With fast boot, firmware has connected only the device that we came from.
STATIC
VOID
ConnectEverything (VOID)
{
  EFI_HANDLE *Handles;
  UINTN Count;
  UINTN Index;

  if (EFI_ERROR (gBS->LocateHandleBuffer (AllHandles, NULL, NULL, &Count, &Handles))) {
    return;
  }

  for (Index = 0; Index < Count; Index++) {
    gBS->ConnectController (Handles[Index], NULL, NULL, TRUE);
  }

  FreePool (Handles);
}

STATIC
BOOLEAN
IsOnVolume (IN EFI_HANDLE Device)
{
  EFI_DEVICE_PATH_PROTOCOL *Node;

  for (Node = DevicePathFromHandle (Device); (Node != NULL) && !IsDevicePathEnd (Node);
       Node = NextDevicePathNode (Node)) {
    if (
      (DevicePathType (Node) == HARDWARE_DEVICE_PATH) && (DevicePathSubType (Node) == HW_VENDOR_DP) &&
      CompareGuid (&((VENDOR_DEVICE_PATH *)Node)->Guid, &gTierCacheVolumeGuid)) {
      return TRUE;
    }
  }

  return FALSE;
}

/**
  The entry point.

  @param[in] ImageHandle  This image.
  @param[in] SystemTable  Unused.

  @retval EFI_NOT_FOUND  Nothing booted. The drivers stay loaded, and firmware goes on to its next option.
**/
EFI_STATUS
EFIAPI
FallbackMain (IN EFI_HANDLE ImageHandle, IN EFI_SYSTEM_TABLE *SystemTable)
{
  EFI_LOADED_IMAGE_PROTOCOL *Self;
  EFI_HANDLE *FileSystems;
  UINTN Count;
  UINTN Index;

  if (!EFI_ERROR (gBS->HandleProtocol (ImageHandle, &gEfiLoadedImageProtocolGuid, (VOID **)&Self))) {
    LoadDrivers (Self->DeviceHandle);
  }

  ConnectEverything ();
  if (!EFI_ERROR (
        gBS->LocateHandleBuffer (ByProtocol, &gEfiSimpleFileSystemProtocolGuid, NULL, &Count, &FileSystems))) {
    for (Index = 0; Index < Count; Index++) {
      if (IsOnVolume (FileSystems[Index])) {
        StartLoaders (FileSystems[Index]);
      }
    }

    FreePool (FileSystems);
  }

  Print (L"TierCache: the fallback found no loader to boot on a cached volume. Trying the next boot option.\n");
  return EFI_NOT_FOUND;
}
