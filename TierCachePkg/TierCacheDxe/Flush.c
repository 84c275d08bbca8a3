/** @file
  Makes a member's writes durable.

  EDK II's NVMe and virtio-blk drivers pass a flush on to the drive. Its ATA, SCSI, USB, SD and eMMC drivers
  report success without sending one. So we send the command ourselves where we can, and otherwise never write.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

#include <IndustryStandard/Pci.h>
#include <IndustryStandard/Scsi.h>
#include <Protocol/PciIo.h>

#define FLUSH_TIMEOUT_SECONDS 30

#define ATA_FLUSH_CACHE_EXT 0xEA
#define ATA_FLUSH_CACHE     0xE7
#define ATA_STATUS_FAILED   0x21
#define ATA_ERROR_ABORTED   0x04

// A PCI device ID and vendor ID, as configuration space starts with them.
#define VIRTIO_BLK_TRANSITIONAL 0x10011AF4
#define VIRTIO_BLK_MODERN       0x10421AF4

/// With no range given, it covers the whole drive.
STATIC CONST UINT8 mSynchronizeCache[10] = { EFI_SCSI_OP_SYNC_CACHE };

STATIC BOOLEAN
RunAtaCommand (IN CONST FLUSHER *Flusher, IN UINT8 Opcode, OUT EFI_ATA_STATUS_BLOCK *Result)
{
  EFI_ATA_PASS_THRU_PROTOCOL *Ata = Flusher->Ata.PassThru;
  EFI_ATA_PASS_THRU_COMMAND_PACKET Packet;
  EFI_ATA_COMMAND_BLOCK Command;

  ZeroMem (&Packet, sizeof (Packet));
  ZeroMem (&Command, sizeof (Command));
  ZeroMem (Result, sizeof (*Result));
  Command.AtaCommand = Opcode;
  Command.AtaDeviceHead = (Flusher->Ata.MultiplierPort == 1) ? BIT4 : 0;
  Packet.Asb = Result;
  Packet.Acb = &Command;
  Packet.Timeout = SECONDS (FLUSH_TIMEOUT_SECONDS);
  Packet.Protocol = EFI_ATA_PASS_THRU_PROTOCOL_ATA_NON_DATA;
  Packet.Length = EFI_ATA_PASS_THRU_LENGTH_NO_DATA_TRANSFER;
  return !EFI_ERROR (
           LOG_IF_ERROR (Ata->PassThru (Ata, Flusher->Ata.Port, Flusher->Ata.MultiplierPort, &Packet, NULL))) &&
         ((Result->AtaStatus & ATA_STATUS_FAILED) == 0);
}

STATIC BOOLEAN
FlushAta (IN CONST FLUSHER *Flusher)
{
  // A page suits any controller's alignment.
  EFI_ATA_STATUS_BLOCK *Result = LOG_IF_NULL (AllocatePages (1));
  BOOLEAN Flushed;

  if (Result == NULL) {
    return FALSE;
  }

  // A drive without 48-bit addresses knows only the older command.
  Flushed = RunAtaCommand (Flusher, ATA_FLUSH_CACHE_EXT, Result) ||
            ((Result->AtaError == ATA_ERROR_ABORTED) && RunAtaCommand (Flusher, ATA_FLUSH_CACHE, Result));
  FreePages (Result, 1);
  return Flushed;
}

/** A failure is not retried: a drive that reports a reset may have lost the writes that we are flushing. **/
STATIC BOOLEAN
FlushScsi (IN EFI_SCSI_IO_PROTOCOL *Scsi)
{
  UINT8 *Page = LOG_IF_NULL (AllocatePages (1));
  EFI_SCSI_IO_SCSI_REQUEST_PACKET Packet;
  EFI_STATUS Status;

  if (Page == NULL) {
    return FALSE;
  }

  ZeroMem (&Packet, sizeof (Packet));
  Packet.Timeout = SECONDS (FLUSH_TIMEOUT_SECONDS);
  Packet.SenseData = Page;
  Packet.SenseDataLength = sizeof (EFI_SCSI_SENSE_DATA);
  Packet.Cdb = CopyMem (Page + (EFI_PAGE_SIZE / 2), mSynchronizeCache, sizeof (mSynchronizeCache));
  Packet.CdbLength = sizeof (mSynchronizeCache);
  Status = LOG_IF_ERROR (Scsi->ExecuteScsiCommand (Scsi, &Packet, NULL));
  FreePages (Page, 1);
  return !EFI_ERROR (Status) && (Packet.HostAdapterStatus == EFI_SCSI_IO_STATUS_HOST_ADAPTER_OK) &&
         (Packet.TargetStatus == EFI_SCSI_IO_STATUS_TARGET_GOOD);
}

BOOLEAN
FlushDrive (IN CONST FLUSHER *Flusher)
{
  if (EFI_ERROR (LOG_IF_ERROR (Flusher->BlockIo->FlushBlocks (Flusher->BlockIo)))) {
    return FALSE;
  }

  switch (Flusher->Method) {
    case FlushByBlockIo:
      return TRUE;
    case FlushByAta:
      return FlushAta (Flusher);
    case FlushByScsi:
      return FlushScsi (Flusher->Scsi);
    case FlushByUsb:
      return UsbStorageRun (&Flusher->Usb, mSynchronizeCache, sizeof (mSynchronizeCache), FLUSH_TIMEOUT_SECONDS);
    default:
      return FALSE;
  }
}

CONST CHAR8 *
FlushMethodName (IN CONST FLUSHER *Flusher)
{
  STATIC CONST CHAR8 *CONST Names[] = { "none", "Block IO", "ATA Pass Thru", "SCSI IO", "USB IO" };

  return Names[Flusher->Method];
}

/** Tells whether a path holds only partitions. Any other node stands for a driver that might drop the flush. **/
STATIC BOOLEAN
IsOnlyPartitions (IN CONST EFI_DEVICE_PATH_PROTOCOL *Path)
{
  while (IsNode (Path, MEDIA_DEVICE_PATH, MEDIA_HARDDRIVE_DP)) {
    Path = NextDevicePathNode (Path);
  }

  return IsDevicePathEnd (Path);
}

STATIC BOOLEAN
IsNvme (IN CONST EFI_DEVICE_PATH_PROTOCOL *Path)
{
  while (!IsDevicePathEnd (Path) && !IsNode (Path, MESSAGING_DEVICE_PATH, MSG_NVME_NAMESPACE_DP)) {
    Path = NextDevicePathNode (Path);
  }

  return !IsDevicePathEnd (Path) && IsOnlyPartitions (NextDevicePathNode (Path));
}

STATIC BOOLEAN
IsVirtioBlk (IN EFI_DEVICE_PATH_PROTOCOL *Path)
{
  EFI_PCI_IO_PROTOCOL *PciIo = FindOnPath (&gEfiPciIoProtocolGuid, &Path);
  UINT32 Id;

  return (PciIo != NULL) && IsOnlyPartitions (Path) &&
         !EFI_ERROR (LOG_IF_ERROR (PciIo->Pci.Read (PciIo, EfiPciIoWidthUint32, PCI_VENDOR_ID_OFFSET, 1, &Id))) &&
         ((Id == VIRTIO_BLK_TRANSITIONAL) || (Id == VIRTIO_BLK_MODERN));
}

STATIC BOOLEAN
FindAta (IN OUT FLUSHER *Flusher, IN EFI_DEVICE_PATH_PROTOCOL *Path)
{
  EFI_ATA_PASS_THRU_PROTOCOL *Ata = FindOnPath (&gEfiAtaPassThruProtocolGuid, &Path);

  Flusher->Ata.PassThru = Ata;
  return (Ata != NULL) && !EFI_ERROR (Ata->GetDevice (Ata, Path, &Flusher->Ata.Port, &Flusher->Ata.MultiplierPort)) &&
         IsOnlyPartitions (NextDevicePathNode (Path));
}

STATIC BOOLEAN
FindScsi (IN OUT FLUSHER *Flusher, IN EFI_DEVICE_PATH_PROTOCOL *Path)
{
  Flusher->Scsi = FindOnPath (&gEfiScsiIoProtocolGuid, &Path);
  return (Flusher->Scsi != NULL) && IsOnlyPartitions (Path);
}

STATIC BOOLEAN
FindUsb (IN OUT FLUSHER *Flusher, IN EFI_DEVICE_PATH_PROTOCOL *Path)
{
  EFI_USB_IO_PROTOCOL *UsbIo = FindOnPath (&gEfiUsbIoProtocolGuid, &Path);
  UINT8 Unit = 0;

  if (IsNode (Path, MESSAGING_DEVICE_PATH, MSG_DEVICE_LOGICAL_UNIT_DP)) {
    Unit = ((DEVICE_LOGICAL_UNIT_DEVICE_PATH *)Path)->Lun;
    Path = NextDevicePathNode (Path);
  }

  return (UsbIo != NULL) && IsOnlyPartitions (Path) && UsbStorageInit (&Flusher->Usb, UsbIo, Unit);
}

VOID
FlusherInit (OUT FLUSHER *Flusher, IN EFI_BLOCK_IO_PROTOCOL *BlockIo, IN EFI_DEVICE_PATH_PROTOCOL *Path)
{
  Flusher->BlockIo = BlockIo;
  Flusher->Method = FlushImpossible;
  if (IsNvme (Path) || IsVirtioBlk (Path)) {
    Flusher->Method = FlushByBlockIo;
  } else if (FindAta (Flusher, Path)) {
    Flusher->Method = FlushByAta;
  } else if (FindScsi (Flusher, Path)) {
    Flusher->Method = FlushByScsi;
  } else if (FindUsb (Flusher, Path)) {
    Flusher->Method = FlushByUsb;
  }

  // Drives may lack the SCSI command. Find that out now, and not after a write.
  if (((Flusher->Method == FlushByScsi) || (Flusher->Method == FlushByUsb)) && !FlushDrive (Flusher)) {
    Flusher->Method = FlushImpossible;
  }
}
