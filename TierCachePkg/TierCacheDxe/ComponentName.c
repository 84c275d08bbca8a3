/** @file
  The Component Name 2 protocol.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

/** Value is NULL for a handle that is not ours. **/
STATIC EFI_STATUS
GiveName (IN CONST CHAR8 *Language, IN CHAR16 *Value OPTIONAL, OUT CHAR16 **Name)
{
  CONST EFI_UNICODE_STRING_TABLE Table[] = { { (Value != NULL) ? "en" : NULL, Value }, { NULL, NULL } };

  return LookupUnicodeString2 (Language, gComponentName.SupportedLanguages, Table, Name, FALSE);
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
    Value = (Member->Bcache.Role == BcacheRoleCache) ? L"TierCache fast drive" : L"TierCache slow drive";
  } else if (Member != NULL) {
    Disk = FindDisk (Member, Child);
    Value = (Disk != NULL) ? Disk->Title : NULL;
  }

  return GiveName (Language, Value, Name);
}

EFI_COMPONENT_NAME2_PROTOCOL gComponentName = { GetDriverName, GetControllerName, "en" };
