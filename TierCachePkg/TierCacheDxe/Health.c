/** @file
  The Driver Health protocol.

  It answers only "healthy" or "failed": on any other status the boot manager would repair, open a form and
  wait for a key, reconnect or restart, and a refused volume must never hold up other boot options.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

#include <Protocol/HiiDatabase.h>
#include <Protocol/HiiString.h>

#define LANGUAGE "en-US"

#pragma pack(1)

/// One string package that holds only its language's name, which is empty. Messages are added to it.
typedef struct {
  EFI_HII_PACKAGE_LIST_HEADER List;
  EFI_HII_STRING_PACKAGE_HDR Strings;
  CHAR8 RestOfLanguage[sizeof (LANGUAGE) - 1];
  EFI_HII_SIBT_STRING_UCS2_BLOCK Name;
  EFI_HII_SIBT_END_BLOCK LastBlock;
  EFI_HII_PACKAGE_HEADER End;
} PACKAGES;

#pragma pack()

#define FROM_STRINGS(Field) (OFFSET_OF (PACKAGES, Field) - OFFSET_OF (PACKAGES, Strings))

STATIC CONST PACKAGES mPackages = {
  { TIER_CACHE_PROTOCOL_GUID, sizeof (PACKAGES) },
  { { FROM_STRINGS (End), EFI_HII_PACKAGE_STRINGS }, FROM_STRINGS (Name), FROM_STRINGS (Name), { 0 }, 1, { 'e' } },
  "n-US",
  { { EFI_HII_SIBT_STRING_UCS2 }, { 0 } },
  { { EFI_HII_SIBT_END } },
  { sizeof (EFI_HII_PACKAGE_HEADER), EFI_HII_PACKAGE_END },
};

STATIC EFI_HII_DATABASE_PROTOCOL *mDatabase;
STATIC EFI_HII_HANDLE mHii;

/// By the disk's place in the list. HII cannot delete a string, so they are reused.
STATIC EFI_STRING_ID mStrings[MAX_MEMBERS];

/** Returns a list with the disk's line in it, or NULL where firmware has no HII. **/
STATIC EFI_DRIVER_HEALTH_HII_MESSAGE *
MakeMessages (IN CONST DISK *Disk, IN OUT EFI_STRING_ID *String)
{
  EFI_DRIVER_HEALTH_HII_MESSAGE *Messages;
  EFI_HII_STRING_PROTOCOL *Hii;
  CHAR8 Line[VOLUME_MESSAGE_SIZE];
  CHAR16 Wide[VOLUME_MESSAGE_SIZE];
  UINTN Index = 0;

  if (
    EFI_ERROR (gBS->LocateProtocol (&gEfiHiiStringProtocolGuid, NULL, (VOID **)&Hii)) ||
    EFI_ERROR (gBS->LocateProtocol (&gEfiHiiDatabaseProtocolGuid, NULL, (VOID **)&mDatabase)) ||
    ((mHii == NULL) && EFI_ERROR (mDatabase->NewPackageList (mDatabase, &mPackages.List, NULL, &mHii)))) {
    return NULL;
  }

  DescribeDisk (Disk, Line);
  do {
    Wide[Index] = (CHAR16)Line[Index];
  } while (Line[Index++] != '\0');

  if (EFI_ERROR (
        (*String == 0) ? Hii->NewString (Hii, mHii, String, LANGUAGE, NULL, Wide, NULL)
                       : Hii->SetString (Hii, mHii, *String, LANGUAGE, Wide, NULL))) {
    return NULL;
  }

  Messages = AllocateZeroPool (2 * sizeof (*Messages));
  if (Messages != NULL) {
    Messages->HiiHandle = mHii;
    Messages->StringId = *String;
  }

  return Messages;
}

BOOLEAN
DiskIsServing (IN CONST DISK *Disk)
{
  return (Disk->Handle != NULL) && !Disk->Blocked && !Disk->Head->Gone &&
         ((Disk->Volume.Map == NULL) || !Disk->Cache->Gone);
}

/** A lone cache does not count, because every detach leaves one. **/
STATIC BOOLEAN
HasFailed (IN CONST DISK *Disk)
{
  return (Disk->Volume.Verdict != VerdictCacheOnly) &&
         (!DiskIsServing (Disk) || (Disk->Volume.Verdict == VerdictReadOnly) ||
          (Disk->Volume.Verdict == VerdictSalvage));
}

STATIC EFI_STATUS EFIAPI
GetHealthStatus (
  IN EFI_DRIVER_HEALTH_PROTOCOL *This,
  IN EFI_HANDLE Controller OPTIONAL,
  IN EFI_HANDLE Child OPTIONAL,
  OUT EFI_DRIVER_HEALTH_STATUS *Health,
  OUT EFI_DRIVER_HEALTH_HII_MESSAGE **Messages OPTIONAL,
  OUT EFI_HII_HANDLE *Form OPTIONAL)
{
  MEMBER *Member = FindMember (Controller);
  BOOLEAN Known = (Controller == NULL) ? (gMemberCount != 0) : ((Member != NULL) && (Child == NULL));
  EFI_STRING_ID *String = mStrings;

  if (Health == NULL) {
    return EFI_INVALID_PARAMETER;
  }

  *Health = EfiDriverHealthStatusHealthy;
  if (Messages != NULL) {
    *Messages = NULL;
  }

  if (Form != NULL) {
    *Form = NULL;
  }

  for (DISK *Disk = gDisks; Disk != NULL; Disk = Disk->Next, String++) {
    BOOLEAN Uses = (Member != NULL) && ((Disk->Head == Member) || (Disk->Cache == Member));
    BOOLEAN IsHead = Uses && (Disk->Head == Member) && (Child == NULL);
    BOOLEAN IsChild = Uses && (Child != NULL) && (Disk->Handle == Child);

    Known |= IsChild;
    if (((Controller == NULL) || IsHead || IsChild) && HasFailed (Disk)) {
      *Health = EfiDriverHealthStatusFailed;
    }

    if (IsHead && (Messages != NULL) && (Disk->Volume.Verdict != VerdictCached)) {
      *Messages = MakeMessages (Disk, String);
    }
  }

  return Known ? EFI_SUCCESS : EFI_UNSUPPORTED;
}

/** Every remedy risks something, so each needs the user's word on the setup page. **/
STATIC EFI_STATUS EFIAPI
Repair (
  IN EFI_DRIVER_HEALTH_PROTOCOL *This,
  IN EFI_HANDLE Controller,
  IN EFI_HANDLE Child OPTIONAL,
  IN EFI_DRIVER_HEALTH_REPAIR_NOTIFY Notify OPTIONAL)
{
  return EFI_UNSUPPORTED;
}

EFI_DRIVER_HEALTH_PROTOCOL gDriverHealth = { GetHealthStatus, Repair };

VOID
ForgetHealthMessages (VOID)
{
  if (mHii != NULL) {
    (VOID) mDatabase->RemovePackageList (mDatabase, mHii);
  }
}
