/** @file
  Remembers which devices are not members, because firmware asks about each many times.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

// When these are used up the oldest is forgotten, which costs one more read.
#define MAX_NON_MEMBERS 64

typedef struct {
  EFI_HANDLE Handle;
  UINT32 MediaId;
} NON_MEMBER;

STATIC NON_MEMBER mNonMembers[MAX_NON_MEMBERS];
STATIC UINTN mNext;
STATIC EFI_EVENT mArrivalEvent;
STATIC VOID *mArrivals;

EFI_STATUS
NonMembersInit (VOID)
{
  EFI_STATUS Status = LOG_IF_ERROR (gBS->CreateEvent (0, 0, NULL, NULL, &mArrivalEvent));

  if (EFI_ERROR (Status)) {
    return Status;
  }

  Status = LOG_IF_ERROR (gBS->RegisterProtocolNotify (&gEfiBlockIoProtocolGuid, mArrivalEvent, &mArrivals));
  if (EFI_ERROR (Status)) {
    NonMembersUninit ();
  }

  return Status;
}

VOID
NonMembersUninit (VOID)
{
  gBS->CloseEvent (mArrivalEvent);
}

/** Firmware reuses handles, so a handle that gets a new Block IO must be probed again. **/
STATIC VOID
ForgetArrivals (VOID)
{
  EFI_HANDLE Handle;
  UINTN Size = sizeof (Handle);
  UINTN Index;

  while (!EFI_ERROR (gBS->LocateHandle (ByRegisterNotify, NULL, mArrivals, &Size, &Handle))) {
    for (Index = 0; Index < MAX_NON_MEMBERS; Index++) {
      if (mNonMembers[Index].Handle == Handle) {
        mNonMembers[Index].Handle = NULL;
      }
    }
  }
}

BOOLEAN
IsKnownNonMember (IN EFI_HANDLE Handle, IN UINT32 MediaId)
{
  UINTN Index;

  ForgetArrivals ();
  for (Index = 0; Index < MAX_NON_MEMBERS; Index++) {
    if ((mNonMembers[Index].Handle == Handle) && (mNonMembers[Index].MediaId == MediaId)) {
      return TRUE;
    }
  }

  return FALSE;
}

VOID
RememberNonMember (IN EFI_HANDLE Handle, IN UINT32 MediaId)
{
  mNonMembers[mNext].Handle = Handle;
  mNonMembers[mNext].MediaId = MediaId;
  mNext = (mNext + 1) % MAX_NON_MEMBERS;
}
