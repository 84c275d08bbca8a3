/** @file
  The command line. Every command ends with a line that gives its status.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "VolumeTest.h"

STATIC EFI_SHELL_PARAMETERS_PROTOCOL *mShell;

STATIC BOOLEAN
IsCommand (IN CONST CHAR16 *Name, IN UINTN Arguments)
{
  return (BOOLEAN)(mShell->Argc == Arguments + 2 && StrCmp (mShell->Argv[1], Name) == 0);
}

STATIC UINTN
Number (IN UINTN Argument)
{
  return StrDecimalToUintn (mShell->Argv[Argument + 1]);
}

STATIC EFI_STATUS
RunCommand (VOID)
{
  DISK Volumes[MAX_VOLUMES];
  DISK *Volume;

  if (IsCommand (L"list", 0)) {
    return ListVolumes ();
  }

  if (IsCommand (L"verdicts", 0)) {
    return ListHandOffVerdicts ();
  }

  if (IsCommand (L"ramdisk", 1)) {
    return AddRamDisk (Number (1));
  }

  if (mShell->Argc >= 3) {
    if (Number (1) >= FindVolumes (Volumes)) {
      return EFI_NOT_FOUND;
    }

    Volume = &Volumes[Number (1)];
    if (IsCommand (L"dump", 1)) {
      return DumpVolume (Volume);
    }

    if (IsCommand (L"read", 4) || IsCommand (L"write", 4)) {
      return CopyBlocks (Volume, IsCommand (L"write", 4), Number (2), Number (3), Number (4));
    }

    if (IsCommand (L"rules", 1)) {
      return CheckRules (Volume);
    }

    if (IsCommand (L"cycle", 3)) {
      return CycleVolume (Volume, mShell->Argv[3], Number (3));
    }

    if (IsCommand (L"control", 2)) {
      return CycleWithoutDriver (Volume, Number (2));
    }

    if (IsCommand (L"hold", 1)) {
      return HoldVolume (Volume);
    }

    if (IsCommand (L"displace", 1)) {
      return DisplaceVolume (Volume);
    }

    if (IsCommand (L"starve", 1)) {
      return StarveDriver (Volume);
    }
  }

  Print (L"usage: list | dump|rules|hold|displace|starve VOLUME | read|write VOLUME LBA BLOCKS STRIDE\n");
  Print (L"       cycle VOLUME HOW ROUNDS | control VOLUME ROUNDS | verdicts | ramdisk BYTES\n");
  return EFI_INVALID_PARAMETER;
}

EFI_STATUS
EFIAPI
VolumeTestMain (IN EFI_HANDLE Image, IN EFI_SYSTEM_TABLE *SystemTable)
{
  EFI_STATUS Status;

  Status = gBS->HandleProtocol (Image, &gEfiShellParametersProtocolGuid, (VOID **)&mShell);
  if (!EFI_ERROR (Status)) {
    Status = RunCommand ();
  }

  Print (L"status: %r\n", Status);
  return Status;
}
