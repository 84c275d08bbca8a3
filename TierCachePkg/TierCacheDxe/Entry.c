/** @file
  Loads and unloads the driver.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

// The build defines this as the module's own GUID.
extern GUID gEfiCallerIdGuid;

typedef struct {
  EFI_STATUS (*Init) (VOID);
  VOID (*Uninit) (VOID);
} SERVICE;

STATIC CONST SERVICE mServices[] = {
  { ConsoleInit, ConsoleUninit },
  { NonMembersInit, NonMembersUninit },
  { HandOffInit, HandOffUninit },
};

STATIC VOID
UninitServices (IN UINTN Count)
{
  while (Count > 0) {
    mServices[--Count].Uninit ();
  }
}

EFI_STATUS EFIAPI
TierCacheUnload (IN EFI_HANDLE ImageHandle)
{
  EFI_STATUS Status;
  UINTN Before;

  while (gMemberCount > 0) {
    Before = gMemberCount;
    (VOID) LOG_IF_ERROR (gBS->DisconnectController (MEMBER_OF (gMembers[Before - 1])->Handle, ImageHandle, NULL));
    if (gMemberCount >= Before) {
      return EFI_ACCESS_DENIED;
    }
  }

  for (EFI_HANDLE Leg = FirstHeldLeg (); Leg != NULL; Leg = FirstHeldLeg ()) {
    ReleaseLeg (Leg);
  }

  Status = LOG_IF_ERROR (gBS->UninstallMultipleProtocolInterfaces (
    ImageHandle,
    &gEfiDriverBindingProtocolGuid,
    &gDriverBinding,
    &gEfiComponentName2ProtocolGuid,
    &gComponentName,
    &gEfiDriverHealthProtocolGuid,
    &gDriverHealth,
    &gTierCacheProtocolGuid,
    &gTierCache,
    &gEfiCallerIdGuid,
    NULL,
    NULL));
  if (!EFI_ERROR (Status)) {
    ForgetSurvey ();
    ForgetHealthMessages ();
    UninitServices (ARRAY_SIZE (mServices));
  }

  return Status;
}

EFI_STATUS EFIAPI
TierCacheEntry (IN EFI_HANDLE ImageHandle, IN EFI_SYSTEM_TABLE *SystemTable)
{
  EFI_STATUS Status;
  VOID *Running;
  UINTN Started;

  // A flashed copy and one on an ESP would both try to claim the members, and would publish two tables.
  if (!EFI_ERROR (SystemTable->BootServices->LocateProtocol (&gEfiCallerIdGuid, NULL, &Running))) {
    DEBUG ((DEBUG_INFO, LOG_PREFIX "another copy is already running\n"));
    return EFI_ALREADY_STARTED;
  }

  for (Started = 0; Started < ARRAY_SIZE (mServices); Started++) {
    Status = mServices[Started].Init ();
    if (EFI_ERROR (Status)) {
      UninitServices (Started);
      return Status;
    }
  }

  gDriverBinding.ImageHandle = ImageHandle;
  gDriverBinding.DriverBindingHandle = ImageHandle;
  Status = LOG_IF_ERROR (gBS->InstallMultipleProtocolInterfaces (
    &ImageHandle,
    &gEfiDriverBindingProtocolGuid,
    &gDriverBinding,
    &gEfiComponentName2ProtocolGuid,
    &gComponentName,
    &gEfiDriverHealthProtocolGuid,
    &gDriverHealth,
    &gTierCacheProtocolGuid,
    &gTierCache,
    &gEfiCallerIdGuid,
    NULL,
    NULL));
  if (EFI_ERROR (Status)) {
    UninitServices (Started);
  }

  return Status;
}
