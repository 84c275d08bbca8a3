/** @file
  The list and info commands in the shell's Standard-Format Output. Columns are only ever appended.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Tool.h"

#include <Library/TextLib.h>
#include <Library/UefiLib.h>

/// Labels and serials come from disks, so quotes and the shell's escape character are escaped.
STATIC VOID
PutText (IN CONST CHAR8 *Text)
{
  Print (L",\"");
  for (; *Text != '\0'; Text++) {
    Print (((*Text == '"') || (*Text == '^')) ? L"^%c" : L"%c", *Text);
  }
  Print (L"\"");
}

STATIC VOID
PutNumber (IN UINT64 Number, IN BOOLEAN Known)
{
  Print (Known ? L",\"%lu\"" : L",\"\"", Number);
}

STATIC VOID
PutAddress (IN CONST TIER_CACHE_PCI_ADDRESS *Address, IN BOOLEAN Known)
{
  Print (
    Known ? L",\"%04x:%02x:%02x.%x\"" : L",\"\"", Address->Segment, Address->Bus, Address->Device, Address->Function);
}

STATIC VOID
PutVolume (IN UINTN Index, IN CONST TIER_CACHE_VOLUME *Volume)
{
  CHAR8 Uuid[CLIENT_TEXT_SIZE];
  TEXT Text = TextStart (Uuid, sizeof (Uuid));

  TextAppendUuid (&Text, Volume->Uuid);
  Print (L"VolumeInfo");
  PutNumber (Index + 1, TRUE);
  PutText (Volume->Name);
  PutText (Uuid);
  PutText (ClientVerdictName (Volume));
  PutText (ClientStateName (Volume));
  PutText (ClientModeName (Volume));
  PutNumber (Volume->Size, (Volume->Flags & TIER_CACHE_VOLUME_HAS_BACKING) != 0);
  PutNumber (Volume->DirtyBytes, (Volume->Flags & TIER_CACHE_VOLUME_RECONSTRUCTED) != 0);
  Print (L"\n");
}

STATIC VOID
PutDrive (IN UINTN Index, IN CONST TIER_CACHE_MODULE *Module, IN UINTN Half)
{
  CONST TIER_CACHE_DRIVE *Drive = &Module->Drives[Half];

  Print (L"DriveInfo");
  PutNumber (Index + 1, TRUE);
  PutText (Module->Product);
  PutText ((Drive->Role == TIER_CACHE_ROLE_NAND) ? "nand" : (Drive->Role == TIER_CACHE_ROLE_OPTANE) ? "optane" : "");
  PutText (Drive->Model);
  PutText (Drive->Serial);
  PutNumber (Drive->Size, Drive->Size != 0);
  PutAddress (&Drive->Address, TRUE);
  PutAddress (&Drive->RootPort, (Drive->Flags & TIER_CACHE_DRIVE_HAS_PORT) != 0);
  PutNumber (Drive->LinkWidth, Drive->LinkWidth != 0);
  PutNumber (Drive->LinkSpeed, Drive->LinkSpeed != 0);
  PutNumber (Drive->CriticalWarning, (Drive->Flags & TIER_CACHE_DRIVE_HAS_HEALTH) != 0);
  PutNumber (Drive->PercentUsed, (Drive->Flags & TIER_CACHE_DRIVE_HAS_HEALTH) != 0);
  Print (L"\n");
}

VOID
ShowRecords (IN UINTN Only)
{
  TIER_CACHE_VOLUME Volume;
  TIER_CACHE_MODULE Module;
  TIER_CACHE_FINDING Finding;

  Print (L"ShellCommand,\"TierCache\"\n");
  for (UINTN Index = 0; ClientGetVolume (Index, &Volume); Index++) {
    if ((Only == EVERY_VOLUME) || (Index == Only)) {
      PutVolume (Index, &Volume);
    }
  }
  for (UINTN Index = 0; (Only == EVERY_VOLUME) && ClientGetModule (Index, &Module); Index++) {
    for (UINTN Half = 0; Half < Module.DriveCount; Half++) {
      PutDrive (Index, &Module, Half);
    }
  }
  for (UINTN Index = 0; ClientGetFinding (Index, &Finding); Index++) {
    Print (L"ProblemInfo");
    PutNumber ((UINT64)Finding.Module + 1, Finding.Module != TIER_CACHE_NO_MODULE);
    PutText (Finding.Name);
    PutText (Finding.Message);
    Print (L"\n");
  }
}
