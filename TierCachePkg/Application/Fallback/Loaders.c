/** @file
  Find and start OS loaders without the boot variables that name them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Fallback.h"

#include <Guid/FileInfo.h>
#include <Library/DevicePathLib.h>
#include <Library/MemoryAllocationLib.h>
#include <Library/BaseLib.h>
#include <Library/PrintLib.h>
#include <Library/UefiBootServicesTableLib.h>
#include <Library/UefiLib.h>
#include <Protocol/SimpleFileSystem.h>

#define MAX_NAME_LENGTH 256
#define MAX_PATH_LENGTH (MAX_NAME_LENGTH + 32)

// shim comes first: under Secure Boot, only it can start the others.
STATIC CONST CHAR16 *CONST mLoaderNames[] = { L"shimx64.efi", L"systemd-bootx64.efi", L"grubx64.efi" };

EFI_STATUS
StartFile (IN EFI_HANDLE Device, IN CONST CHAR16 *Path)
{
  EFI_DEVICE_PATH_PROTOCOL *FilePath;
  EFI_HANDLE Image;
  EFI_STATUS Status;

  FilePath = FileDevicePath (Device, Path);
  if (FilePath == NULL) {
    return EFI_OUT_OF_RESOURCES;
  }

  Image = NULL;
  Status = gBS->LoadImage (FALSE, gImageHandle, FilePath, NULL, 0, &Image);
  FreePool (FilePath);
  if (!EFI_ERROR (Status)) {
    return gBS->StartImage (Image, NULL, NULL);
  }

  // An image that policy forbids to start has still been loaded.
  if ((Status == EFI_SECURITY_VIOLATION) && (Image != NULL)) {
    gBS->UnloadImage (Image);
  }

  return Status;
}

STATIC
VOID
TryLoader (IN EFI_HANDLE Device, IN EFI_FILE_PROTOCOL *Root, IN CHAR16 *Path)
{
  EFI_FILE_PROTOCOL *File;

  if (EFI_ERROR (Root->Open (Root, &File, Path, EFI_FILE_MODE_READ, 0))) {
    return;
  }

  File->Close (File);
  Print (L"TierCache: fallback starts %s\n", Path);
  Print (L"TierCache: %s did not boot: %r\n", Path, StartFile (Device, Path));
}

STATIC
VOID
TryInVendorFolders (IN EFI_HANDLE Device, IN EFI_FILE_PROTOCOL *Root, IN CONST CHAR16 *Name)
{
  union {
    EFI_FILE_INFO Info;
    UINT8 Room[SIZE_OF_EFI_FILE_INFO + (MAX_NAME_LENGTH * sizeof (CHAR16))];
  } Entry;
  CHAR16 Path[MAX_PATH_LENGTH];
  EFI_FILE_PROTOCOL *Folder;
  UINTN Size;

  if (EFI_ERROR (Root->Open (Root, &Folder, L"\\EFI", EFI_FILE_MODE_READ, 0))) {
    return;
  }

  for (Size = sizeof (Entry); !EFI_ERROR (Folder->Read (Folder, &Size, &Entry)) && (Size != 0); Size = sizeof (Entry)) {
    if (
      ((Entry.Info.Attribute & EFI_FILE_DIRECTORY) == 0) || (Entry.Info.FileName[0] == L'.') ||
      (StrCmp (Entry.Info.FileName, L"BOOT") == 0) || (StrCmp (Entry.Info.FileName, L"boot") == 0)) {
      continue;
    }

    UnicodeSPrint (Path, sizeof (Path), L"\\EFI\\%s\\%s", Entry.Info.FileName, Name);
    TryLoader (Device, Root, Path);
  }

  Folder->Close (Folder);
}

VOID
StartLoaders (IN EFI_HANDLE Device)
{
  EFI_SIMPLE_FILE_SYSTEM_PROTOCOL *FileSystem;
  EFI_FILE_PROTOCOL *Root;
  UINTN Index;

  if (
    EFI_ERROR (gBS->HandleProtocol (Device, &gEfiSimpleFileSystemProtocolGuid, (VOID **)&FileSystem)) ||
    EFI_ERROR (FileSystem->OpenVolume (FileSystem, &Root))) {
    return;
  }

  for (Index = 0; Index < ARRAY_SIZE (mLoaderNames); Index++) {
    TryInVendorFolders (Device, Root, mLoaderNames[Index]);
  }

  // Last, because a shim here may write a boot option and restart. Without the driver, that would start us again.
  TryLoader (Device, Root, EFI_REMOVABLE_MEDIA_FILE_NAME);
  Root->Close (Root);
}
