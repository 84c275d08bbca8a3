/** @file
  The Driver Binding protocol.

  The remaining device path is ignored. A member has at most a few children, and fast-boot
  firmware that names only the member still expects to boot from it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

// Above Disk IO's, so that the partition driver never sees a member and "repairs" an old GPT over its superblock.
#define BINDING_VERSION 0x10

STATIC EFI_STATUS EFIAPI
Supported (IN EFI_DRIVER_BINDING_PROTOCOL *This, IN EFI_HANDLE Controller, IN EFI_DEVICE_PATH_PROTOCOL *Remaining)
{
  if (FindMember (Controller) != NULL) {
    return DisksNeedUpdate () ? EFI_SUCCESS : EFI_ALREADY_STARTED;
  }

  if (IsHeldLeg (Controller)) {
    return EFI_ALREADY_STARTED;
  }

  return ShouldClaim (Controller) ? EFI_SUCCESS : EFI_UNSUPPORTED;
}

STATIC EFI_STATUS EFIAPI
Start (IN EFI_DRIVER_BINDING_PROTOCOL *This, IN EFI_HANDLE Controller, IN EFI_DEVICE_PATH_PROTOCOL *Remaining)
{
  EFI_TPL OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  EFI_STATUS Status = (FindMember (Controller) != NULL) ? EFI_SUCCESS : ClaimMember (Controller);

  gBS->RestoreTPL (OldTpl);

  // A refused volume is still a success: its members stay claimed, out of other drivers' reach.
  if (FindMember (Controller) != NULL) {
    Rescan ();
  }

  return Status;
}

STATIC BOOLEAN
RemoveDisks (IN CONST MEMBER *Member, IN EFI_HANDLE Child OPTIONAL)
{
  DISK *Disk;

  for (Disk = FindDisk (Member, Child); Disk != NULL; Disk = FindDisk (Member, Child)) {
    if (EFI_ERROR (RemoveDisk (Disk))) {
      return FALSE;
    }
  }

  return TRUE;
}

STATIC EFI_STATUS EFIAPI
Stop (IN EFI_DRIVER_BINDING_PROTOCOL *This, IN EFI_HANDLE Controller, IN UINTN ChildCount, IN EFI_HANDLE *Children)
{
  EFI_TPL OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  MEMBER *Member = FindMember (Controller);
  // A removable drive calls this from inside a request if its medium has changed. That request still needs the disk.
  BOOLEAN Stopped = (Member != NULL) && !IsTransferring ();
  UINTN Index;

  for (Index = 0; Stopped && (Index < ChildCount); Index++) {
    Stopped = RemoveDisks (Member, Children[Index]);
  }

  if (Stopped && (ChildCount == 0)) {
    Stopped = RemoveDisks (Member, NULL);
    if (Stopped) {
      ReleaseMember (Member);
    }
  }

  if (IsHeldLeg (Controller)) {
    ReleaseLeg (Controller);
    Stopped = TRUE;
  }

  gBS->RestoreTPL (OldTpl);
  return Stopped ? EFI_SUCCESS : EFI_DEVICE_ERROR;
}

EFI_DRIVER_BINDING_PROTOCOL gDriverBinding = { Supported, Start, Stop, BINDING_VERSION, NULL, NULL };
