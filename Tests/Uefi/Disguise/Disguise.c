/** @file
  A test driver that shows the firmware what QEMU cannot: an Intel H10 with bad links and a worn-out
  Optane half, on a machine with VMD and RST mode on.

  It alters the answers of PCI I/O and NVMe Pass Thru for the devices that are connected when it loads.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Uefi.h>

#include <IndustryStandard/Nvme.h>
#include <IndustryStandard/Pci.h>
#include <Library/BaseMemoryLib.h>
#include <Library/UefiBootServicesTableLib.h>
#include <Protocol/NvmExpressPassthru.h>
#include <Protocol/PciIo.h>

#define ID_QEMU_NVME  0x00101B36
#define ID_ICH9_SATA  0x29228086
#define ID_ICH9_SMBUS 0x29308086

#define NAND_BUS 1

STATIC EFI_PCI_IO_PROTOCOL_CONFIG mRead;
STATIC EFI_NVM_EXPRESS_PASS_THRU_PASSTHRU mPassThru;

STATIC VOID
DisguiseNvme (IN EFI_PCI_IO_PROTOCOL *PciIo, IN OUT UINT8 *Config)
{
  PCI_TYPE00 *Header = (PCI_TYPE00 *)Config;
  UINT8 Offset = Header->Device.CapabilityPtr;
  UINTN Bus;
  UINTN Ignored;

  PciIo->GetLocation (PciIo, &Ignored, &Bus, &Ignored, &Ignored);
  Header->Hdr.VendorId = 0x8086;
  Header->Hdr.DeviceId = 0x0975;
  Header->Device.SubsystemID = (Bus == NAND_BUS) ? 0x8410 : 0x8510;
  while (Config[Offset] != EFI_PCI_CAPABILITY_ID_PCIEXP) {
    Offset = Config[Offset + 1];
  }
  // Both can do x2 Gen3. The NAND has trained at x1 Gen3, and the Optane at x2 Gen1.
  Config[Offset + 0x0C] = 0x23;
  Config[Offset + 0x12] = (Bus == NAND_BUS) ? 0x13 : 0x21;
}

STATIC EFI_STATUS EFIAPI
ReadConfig (
  IN EFI_PCI_IO_PROTOCOL *This, IN EFI_PCI_IO_PROTOCOL_WIDTH Width, IN UINT32 Offset, IN UINTN Count, OUT VOID *Buffer)
{
  UINT32 Config[PCI_MAX_CONFIG_OFFSET / sizeof (UINT32)];
  PCI_DEVICE_INDEPENDENT_REGION *Header = (PCI_DEVICE_INDEPENDENT_REGION *)Config;
  UINTN Size = Count << Width;

  if (
    (Offset + Size > sizeof (Config)) ||
    EFI_ERROR (mRead (This, EfiPciIoWidthUint32, 0, ARRAY_SIZE (Config), Config))) {
    return mRead (This, Width, Offset, Count, Buffer);
  }
  if (Config[0] == ID_QEMU_NVME) {
    DisguiseNvme (This, (UINT8 *)Config);
  } else if (Config[0] == ID_ICH9_SATA) {
    Header->DeviceId = 0x282A;
    Header->ClassCode[0] = 0;
    Header->ClassCode[1] = PCI_CLASS_MASS_STORAGE_RAID;
  } else if (Config[0] == ID_ICH9_SMBUS) {
    Header->DeviceId = 0x09AB;
  }
  CopyMem (Buffer, (UINT8 *)Config + Offset, Size);
  return EFI_SUCCESS;
}

STATIC EFI_STATUS EFIAPI
PassThru (
  IN EFI_NVM_EXPRESS_PASS_THRU_PROTOCOL *This,
  IN UINT32 Namespace,
  IN OUT EFI_NVM_EXPRESS_PASS_THRU_COMMAND_PACKET *Packet,
  IN EFI_EVENT Event OPTIONAL)
{
  EFI_STATUS Status = mPassThru (This, Namespace, Packet, Event);

  if ((Packet->QueueType == NVME_ADMIN_QUEUE) && (Packet->NvmeCmd->Cdw0.Opcode == NVME_ADMIN_GET_LOG_PAGE_CMD)) {
    ((NVME_SMART_HEALTH_INFO_LOG *)Packet->TransferBuffer)->PercentageUsed = 104;
  }
  return Status;
}

EFI_STATUS EFIAPI
DisguiseEntry (IN EFI_HANDLE ImageHandle, IN EFI_SYSTEM_TABLE *SystemTable)
{
  EFI_NVM_EXPRESS_PASS_THRU_PROTOCOL *Nvme;
  EFI_PCI_IO_PROTOCOL *PciIo;
  EFI_HANDLE *Handles;
  UINTN Count;
  UINTN Bus;
  UINTN Ignored;
  EFI_STATUS Status = gBS->LocateHandleBuffer (ByProtocol, &gEfiPciIoProtocolGuid, NULL, &Count, &Handles);

  if (EFI_ERROR (Status)) {
    return Status;
  }
  for (UINTN Index = 0; Index < Count; Index++) {
    gBS->HandleProtocol (Handles[Index], &gEfiPciIoProtocolGuid, (VOID **)&PciIo);
    mRead = PciIo->Pci.Read;
    PciIo->Pci.Read = ReadConfig;
    PciIo->GetLocation (PciIo, &Ignored, &Bus, &Ignored, &Ignored);
    if (
      (Bus != NAND_BUS) &&
      !EFI_ERROR (gBS->HandleProtocol (Handles[Index], &gEfiNvmExpressPassThruProtocolGuid, (VOID **)&Nvme))) {
      mPassThru = Nvme->PassThru;
      Nvme->PassThru = PassThru;
    }
  }
  return gBS->FreePool (Handles);
}
