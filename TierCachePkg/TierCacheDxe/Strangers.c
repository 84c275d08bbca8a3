/** @file
  Remembers which devices are not members, because firmware asks about each many times.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

// When these are used up the oldest is forgotten, which costs one more read.
#define MAX_STRANGERS 64

typedef struct {
  EFI_HANDLE Handle;
  UINT32 MediaId;
} STRANGER;

STATIC STRANGER *mStrangers; // A static array would add a page to the image.
STATIC UINTN mNext;
STATIC EFI_EVENT mArrivalEvent;
STATIC VOID *mArrivals;

EFI_STATUS
StrangersInit (VOID)
{
  EFI_STATUS Status;

  mStrangers = AllocateZeroPool (MAX_STRANGERS * sizeof (STRANGER));
  if (mStrangers == NULL) {
    return EFI_OUT_OF_RESOURCES;
  }

  Status = gBS->CreateEvent (0, 0, NULL, NULL, &mArrivalEvent);
  if (EFI_ERROR (Status)) {
    FreePool (mStrangers);
    return Status;
  }

  Status = gBS->RegisterProtocolNotify (&gEfiBlockIoProtocolGuid, mArrivalEvent, &mArrivals);
  if (EFI_ERROR (Status)) {
    StrangersUninit ();
  }

  return Status;
}

VOID
StrangersUninit (VOID)
{
  gBS->CloseEvent (mArrivalEvent);
  FreePool (mStrangers);
}

/** Handles are reused, so whatever is known of one ends when it gets a new Block IO. **/
STATIC VOID
ForgetArrivals (VOID)
{
  EFI_HANDLE Handle;
  UINTN Size = sizeof (Handle);
  UINTN Index;

  while (!EFI_ERROR (gBS->LocateHandle (ByRegisterNotify, NULL, mArrivals, &Size, &Handle))) {
    for (Index = 0; Index < MAX_STRANGERS; Index++) {
      if (mStrangers[Index].Handle == Handle) {
        mStrangers[Index].Handle = NULL;
      }
    }
  }
}

BOOLEAN
IsKnownStranger (IN EFI_HANDLE Handle, IN UINT32 MediaId)
{
  UINTN Index;

  ForgetArrivals ();
  for (Index = 0; Index < MAX_STRANGERS; Index++) {
    if ((mStrangers[Index].Handle == Handle) && (mStrangers[Index].MediaId == MediaId)) {
      return TRUE;
    }
  }

  return FALSE;
}

VOID
RememberStranger (IN EFI_HANDLE Handle, IN UINT32 MediaId)
{
  mStrangers[mNext].Handle = Handle;
  mStrangers[mNext].MediaId = MediaId;
  mNext = (mNext + 1) % MAX_STRANGERS;
}
