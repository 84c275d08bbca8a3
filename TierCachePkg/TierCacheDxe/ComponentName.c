/** @file
  The Component Name 2 protocol.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

STATIC EFI_STATUS
GiveName (IN CONST CHAR8 *Language, IN CHAR16 *Value, OUT CHAR16 **Name)
{
  if ((Language == NULL) || (Name == NULL)) {
    return EFI_INVALID_PARAMETER;
  }

  if ((Value == NULL) || (AsciiStrCmp (Language, gComponentName.SupportedLanguages) != 0)) {
    return EFI_UNSUPPORTED;
  }

  *Name = Value;
  return EFI_SUCCESS;
}

STATIC EFI_STATUS EFIAPI
GetDriverName (IN EFI_COMPONENT_NAME2_PROTOCOL *This, IN CHAR8 *Language, OUT CHAR16 **Name)
{
  return GiveName (Language, L"TierCache Driver", Name);
}

STATIC EFI_STATUS EFIAPI
GetControllerName (
  IN EFI_COMPONENT_NAME2_PROTOCOL *This,
  IN EFI_HANDLE Controller,
  IN EFI_HANDLE Child OPTIONAL,
  IN CHAR8 *Language,
  OUT CHAR16 **Name)
{
  MEMBER *Member = FindMember (Controller);
  CHAR16 *Value = NULL;
  DISK *Disk;

  if (Controller == NULL) {
    return EFI_INVALID_PARAMETER;
  }

  if ((Member != NULL) && (Child == NULL)) {
    Value = (Member->Bcache.Role == BcacheRoleCache) ? L"TierCache cache" : L"TierCache backing";
  } else if (Member != NULL) {
    for (Disk = gDisks; Disk != NULL; Disk = Disk->Next) {
      if ((Disk->Handle == Child) && ((Disk->Head == Member) || (Disk->Cache == Member))) {
        Value = Disk->Title;
      }
    }
  }

  return GiveName (Language, Value, Name);
}

EFI_COMPONENT_NAME2_PROTOCOL gComponentName = { GetDriverName, GetControllerName, "en" };
