/** @file
  Holds the legs of md arrays that have a bcache superblock.

  A leg is no member, but the partition driver must not see it either: that driver would take the volume's
  backup GPT for the leg's own, and "repair" the start of this one leg.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

typedef struct {
  LIST_ENTRY Link;
  EFI_HANDLE Handle;
} LEG;

STATIC LIST_ENTRY mLegs = INITIALIZE_LIST_HEAD_VARIABLE (mLegs);

STATIC LEG *
FindLeg (IN EFI_HANDLE Handle)
{
  for (LIST_ENTRY *Link = GetFirstNode (&mLegs); !IsNull (&mLegs, Link); Link = GetNextNode (&mLegs, Link)) {
    if (BASE_CR (Link, LEG, Link)->Handle == Handle) {
      return BASE_CR (Link, LEG, Link);
    }
  }

  return NULL;
}

EFI_STATUS
HoldLeg (IN EFI_HANDLE Handle)
{
  LEG *Leg = AllocatePool (sizeof (*Leg));

  if (Leg == NULL) {
    return EFI_OUT_OF_RESOURCES;
  }

  Leg->Handle = Handle;
  InsertTailList (&mLegs, &Leg->Link);
  return EFI_SUCCESS;
}

BOOLEAN
IsHeldLeg (IN EFI_HANDLE Handle)
{
  return FindLeg (Handle) != NULL;
}

VOID
ReleaseLeg (IN EFI_HANDLE Handle)
{
  LEG *Leg = FindLeg (Handle);

  gBS->CloseProtocol (Handle, &gEfiBlockIoProtocolGuid, gImageHandle, Handle);
  RemoveEntryList (&Leg->Link);
  FreePool (Leg);
}

EFI_HANDLE
FirstHeldLeg (VOID)
{
  return IsListEmpty (&mLegs) ? NULL : BASE_CR (GetFirstNode (&mLegs), LEG, Link)->Handle;
}
