/** @file
  Connects the controllers behind which other members may be.

  All are connected, not just enough to make a pair: a clone that went unseen would let
  an old copy of the backing be joined to today's cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

#include <IndustryStandard/Pci.h>
#include <Protocol/PciIo.h>
#include <Protocol/PciRootBridgeIo.h>

STATIC VOID
ForEachHandle (IN EFI_GUID *Protocol, IN VOID (*Visit) (EFI_HANDLE))
{
  EFI_HANDLE *Handles;
  UINTN Count;
  UINTN Index;

  if (!EFI_ERROR (gBS->LocateHandleBuffer (ByProtocol, Protocol, NULL, &Count, &Handles))) {
    for (Index = 0; Index < Count; Index++) {
      Visit (Handles[Index]);
    }

    FreePool ((VOID *)Handles);
  }
}

/** Without recursion, which would also start graphics, USB and the network. **/
STATIC VOID
ConnectRootBridge (IN EFI_HANDLE Handle)
{
  (VOID) gBS->ConnectController (Handle, NULL, NULL, FALSE);
}

/** With recursion, because a member may be a partition. **/
STATIC VOID
ConnectIfStorage (IN EFI_HANDLE Handle)
{
  EFI_PCI_IO_PROTOCOL *PciIo;
  UINT8 Class;

  if (
    !EFI_ERROR (gBS->HandleProtocol (Handle, &gEfiPciIoProtocolGuid, (VOID **)&PciIo)) &&
    !EFI_ERROR (PciIo->Pci.Read (PciIo, EfiPciIoWidthUint8, PCI_CLASSCODE_OFFSET + 2, 1, &Class)) &&
    (Class == PCI_CLASS_MASS_STORAGE)) {
    (VOID) gBS->ConnectController (Handle, NULL, NULL, TRUE);
  }
}

/** Offers this driver the disks that are already there, such as those on USB. **/
STATIC VOID
OfferDisk (IN EFI_HANDLE Handle)
{
  if ((FindMember (Handle) == NULL) && !EFI_ERROR (gDriverBinding.Supported (&gDriverBinding, Handle, NULL))) {
    (VOID) gBS->ConnectController (Handle, NULL, NULL, FALSE);
  }
}

VOID
ConnectStorage (VOID)
{
  ForEachHandle (&gEfiPciRootBridgeIoProtocolGuid, ConnectRootBridge);
  ForEachHandle (&gEfiPciIoProtocolGuid, ConnectIfStorage);
  ForEachHandle (&gEfiBlockIoProtocolGuid, OfferDisk);
}
