/** @file
  Uses the platform's ACPI tables and RAM disks.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "VolumeTest.h"

#include <IndustryStandard/TierCacheHandOff.h>
#include <Protocol/RamDisk.h>

EFI_STATUS
ListHandOffVerdicts (VOID)
{
  HAND_OFF_TABLE *Table = (HAND_OFF_TABLE *)EfiLocateFirstAcpiTable (SIGNATURE_32 ('U', 'E', 'F', 'I'));

  if (Table == NULL) {
    return EFI_NOT_FOUND;
  }

  for (UINTN Index = 0; Index < Table->VolumeCount; Index++) {
    Print (L"verdict: %u\n", Table->Volumes[Index].Verdict);
  }

  return EFI_SUCCESS;
}

EFI_STATUS
AddRamDisk (IN UINTN Size)
{
  EFI_BLOCK_IO_PROTOCOL *Scratch = FindScratch ();
  VOID *Memory = AllocatePages (EFI_SIZE_TO_PAGES (Size));
  EFI_RAM_DISK_PROTOCOL *RamDisk;
  EFI_DEVICE_PATH_PROTOCOL *Path;

  if (
    (Scratch == NULL) || (Memory == NULL) ||
    EFI_ERROR (gBS->LocateProtocol (&gEfiRamDiskProtocolGuid, NULL, (VOID **)&RamDisk)) ||
    EFI_ERROR (Scratch->ReadBlocks (Scratch, Scratch->Media->MediaId, 0, Size, Memory))) {
    return EFI_DEVICE_ERROR;
  }

  return RamDisk->Register ((UINTN)Memory, Size, &gEfiVirtualDiskGuid, NULL, &Path);
}
