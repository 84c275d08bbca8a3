/** @file
  Finds disks by their device paths.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "VolumeTest.h"

STATIC BOOLEAN
EndsInVendorNode (IN EFI_DEVICE_PATH_PROTOCOL *Node)
{
  if (Node == NULL || IsDevicePathEnd (Node)) {
    return FALSE;
  }

  while (!IsDevicePathEnd (NextDevicePathNode (Node))) {
    Node = NextDevicePathNode (Node);
  }

  return (BOOLEAN)(DevicePathType (Node) == HARDWARE_DEVICE_PATH && DevicePathSubType (Node) == HW_VENDOR_DP);
}

STATIC BOOLEAN
ComesBefore (IN EFI_HANDLE First, IN EFI_HANDLE Second)
{
  EFI_DEVICE_PATH_PROTOCOL *One;
  EFI_DEVICE_PATH_PROTOCOL *Other;

  One = DevicePathFromHandle (First);
  Other = DevicePathFromHandle (Second);
  return (BOOLEAN)(CompareMem (One, Other, MIN (GetDevicePathSize (One), GetDevicePathSize (Other))) < 0);
}

UINTN
FindVolumes (OUT DISK Volumes[MAX_VOLUMES])
{
  EFI_HANDLE *Handles;
  UINTN HandleCount;
  UINTN Index;
  UINTN Count;
  UINTN Place;

  if (EFI_ERROR (gBS->LocateHandleBuffer (ByProtocol, &gEfiBlockIoProtocolGuid, NULL, &HandleCount, &Handles))) {
    return 0;
  }

  Count = 0;
  for (Index = 0; Index < HandleCount && Count < MAX_VOLUMES; Index++) {
    if (!EndsInVendorNode (DevicePathFromHandle (Handles[Index]))) {
      continue;
    }

    for (Place = Count++; Place > 0 && ComesBefore (Handles[Index], Volumes[Place - 1].Handle); Place--) {
      CopyMem (&Volumes[Place], &Volumes[Place - 1], sizeof (DISK));
    }

    Volumes[Place].Handle = Handles[Index];
    gBS->HandleProtocol (Handles[Index], &gEfiBlockIoProtocolGuid, (VOID **)&Volumes[Place].Io);
    if (EFI_ERROR (gBS->HandleProtocol (Handles[Index], &gEfiBlockIo2ProtocolGuid, (VOID **)&Volumes[Place].Io2))) {
      Volumes[Place].Io2 = NULL;
    }
  }

  FreePool (Handles);
  return Count;
}

EFI_BLOCK_IO_PROTOCOL *
FindScratch (VOID)
{
  EFI_DEVICE_PATH_PROTOCOL *Path;
  EFI_DEVICE_PATH_PROTOCOL *Rest;
  EFI_BLOCK_IO_PROTOCOL *Io;
  EFI_HANDLE Handle;

  Io = NULL;
  Path = ConvertTextToDevicePath (L"PciRoot(0x0)/Pci(0x3,0x0)");
  Rest = Path;
  if (!EFI_ERROR (gBS->LocateDevicePath (&gEfiBlockIoProtocolGuid, &Rest, &Handle))) {
    gBS->HandleProtocol (Handle, &gEfiBlockIoProtocolGuid, (VOID **)&Io);
  }

  FreePool (Path);
  return Io;
}

EFI_STATUS
ListVolumes (VOID)
{
  DISK Volumes[MAX_VOLUMES];
  EFI_BLOCK_IO_MEDIA *Media;
  CHAR16 *Path;
  UINTN Count;
  UINTN Index;

  Count = FindVolumes (Volumes);
  for (Index = 0; Index < Count; Index++) {
    Media = Volumes[Index].Io->Media;
    Path = ConvertDevicePathToText (DevicePathFromHandle (Volumes[Index].Handle), FALSE, FALSE);
    Print (L"volume: %u %lu %a %s\n", Media->BlockSize, Media->LastBlock + 1, Media->ReadOnly ? "ro" : "rw", Path);
    FreePool (Path);
  }

  return EFI_SUCCESS;
}
