/** @file
  Commands that go past Block IO to the NVMe or SATA drive beneath a member.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

#include <IndustryStandard/Atapi.h>
#include <IndustryStandard/Nvme.h>
#include <Protocol/DiskInfo.h>

// Pass-through time-outs count in units of 100 ns.
#define SECONDS(Count) ((Count)*10000000ULL)

#define ATA_FLUSH_CACHE_EXT 0xEA
#define ATA_FLUSH_CACHE     0xE7
#define ATA_STATUS_FAILED   0x21
#define ATA_ERROR_ABORTED   0x04

/** Finds a protocol on the member or above it. *Rest is the part of the member's path below that handle. **/
STATIC VOID *
FindAbove (IN CONST MEMBER *Member, IN EFI_GUID *Protocol, OUT EFI_DEVICE_PATH_PROTOCOL **Rest)
{
  EFI_HANDLE Handle;
  VOID *Interface;

  *Rest = Member->Path;
  if (
    EFI_ERROR (gBS->LocateDevicePath (Protocol, Rest, &Handle)) ||
    EFI_ERROR (gBS->HandleProtocol (Handle, Protocol, &Interface))) {
    return NULL;
  }

  return Interface;
}

EFI_STATUS
NvmeAdminRead (
  IN EFI_NVM_EXPRESS_PASS_THRU_PROTOCOL *Nvme,
  IN UINT8 Opcode,
  IN UINT32 Namespace,
  IN UINT32 Dword10,
  OUT VOID *Buffer,
  IN UINT32 Length)
{
  EFI_NVM_EXPRESS_PASS_THRU_COMMAND_PACKET Packet;
  EFI_NVM_EXPRESS_COMMAND Command;
  EFI_NVM_EXPRESS_COMPLETION Completion;

  ZeroMem (&Packet, sizeof (Packet));
  ZeroMem (&Command, sizeof (Command));
  ZeroMem (&Completion, sizeof (Completion));
  Command.Cdw0.Opcode = Opcode;
  Command.Nsid = Namespace;
  Command.Cdw10 = Dword10;
  Command.Flags = CDW10_VALID;
  Packet.NvmeCmd = &Command;
  Packet.NvmeCompletion = &Completion;
  Packet.TransferBuffer = Buffer;
  Packet.TransferLength = Length;
  Packet.CommandTimeout = SECONDS (5);
  Packet.QueueType = NVME_ADMIN_QUEUE;
  return Nvme->PassThru (Nvme, Namespace, &Packet, NULL);
}

STATIC VOID
SetIdentity (IN OUT MEMBER *Member, IN CONST VOID *Model, IN CONST VOID *Serial)
{
  TEXT Text = TextStart (Member->Model, sizeof (Member->Model));

  TextAppendUntrusted (&Text, Model, sizeof (Member->Model) - 1);
  Text = TextStart (Member->Serial, sizeof (Member->Serial));
  TextAppendUntrusted (&Text, Serial, sizeof (Member->Serial) - 1);
}

STATIC VOID
ReadIdentity (IN OUT MEMBER *Member, IN VOID *Page)
{
  EFI_DEVICE_PATH_PROTOCOL *Rest;
  EFI_NVM_EXPRESS_PASS_THRU_PROTOCOL *Nvme = FindAbove (Member, &gEfiNvmExpressPassThruProtocolGuid, &Rest);
  EFI_DISK_INFO_PROTOCOL *Info = FindAbove (Member, &gEfiDiskInfoProtocolGuid, &Rest);
  UINT32 Size = sizeof (ATA_IDENTIFY_DATA);
  UINT16 *Word;

  if (Nvme != NULL) {
    if (!EFI_ERROR (NvmeAdminRead (Nvme, NVME_ADMIN_IDENTIFY_CMD, 0, NVME_IDENTIFY_CONTROLLER, Page, EFI_PAGE_SIZE))) {
      SetIdentity (Member, ((NVME_ADMIN_CONTROLLER_DATA *)Page)->Mn, ((NVME_ADMIN_CONTROLLER_DATA *)Page)->Sn);
    }
  } else if (
    (Info != NULL) &&
    (CompareGuid (&Info->Interface, &gEfiDiskInfoAhciInterfaceGuid) ||
     CompareGuid (&Info->Interface, &gEfiDiskInfoIdeInterfaceGuid)) &&
    !EFI_ERROR (Info->Identify (Info, Page, &Size))) {
    // ATA strings have the bytes of each word swapped.
    for (Word = Page; Word < (UINT16 *)Page + (sizeof (ATA_IDENTIFY_DATA) / sizeof (UINT16)); Word++) {
      *Word = SwapBytes16 (*Word);
    }

    SetIdentity (Member, ((ATA_IDENTIFY_DATA *)Page)->ModelName, ((ATA_IDENTIFY_DATA *)Page)->SerialNo);
  }
}

STATIC VOID
NameMember (IN OUT MEMBER *Member)
{
  TEXT Text = TextStart (Member->Name, sizeof (Member->Name));
  EFI_DEVICE_PATH_PROTOCOL *Node;

  for (Node = Member->Path; !IsDevicePathEnd (Node); Node = NextDevicePathNode (Node)) {
    if ((DevicePathType (Node) == MEDIA_DEVICE_PATH) && (DevicePathSubType (Node) == MEDIA_HARDDRIVE_DP)) {
      Member->Partition = ((HARDDRIVE_DEVICE_PATH *)Node)->PartitionNumber;
    }
  }

  if (Member->Model[0] == '\0') {
    TextAppend (&Text, "the drive of ");
    TextAppendSize (&Text, Member->Device.Size);
  } else {
    TextAppend (&Text, Member->Model);
    TextAppend (&Text, " (");
    TextAppend (&Text, Member->Serial);
    TextAppend (&Text, ")");
  }

  if (Member->Partition != 0) {
    TextAppend (&Text, " partition ");
    TextAppendNumber (&Text, Member->Partition);
  }
}

VOID
IdentifyDrive (IN OUT MEMBER *Member)
{
  EFI_DEVICE_PATH_PROTOCOL *Rest;
  EFI_ATA_PASS_THRU_PROTOCOL *Ata = FindAbove (Member, &gEfiAtaPassThruProtocolGuid, &Rest);
  VOID *Page = AllocatePages (1);

  if ((Ata != NULL) && !EFI_ERROR (Ata->GetDevice (Ata, Rest, &Member->AtaPort, &Member->AtaMultiplierPort))) {
    Member->Ata = Ata;
  }

  if (Page != NULL) {
    ReadIdentity (Member, Page);
    FreePages (Page, 1);
  }

  NameMember (Member);
}

STATIC BOOLEAN
RunAtaCommand (IN CONST MEMBER *Member, IN UINT8 Opcode, OUT EFI_ATA_STATUS_BLOCK *Result)
{
  EFI_ATA_PASS_THRU_COMMAND_PACKET Packet;
  EFI_ATA_COMMAND_BLOCK Command;

  ZeroMem (&Packet, sizeof (Packet));
  ZeroMem (&Command, sizeof (Command));
  ZeroMem (Result, sizeof (*Result));
  Command.AtaCommand = Opcode;
  Command.AtaDeviceHead = (Member->AtaMultiplierPort == 1) ? BIT4 : 0;
  Packet.Asb = Result;
  Packet.Acb = &Command;
  Packet.Timeout = SECONDS (30);
  Packet.Protocol = EFI_ATA_PASS_THRU_PROTOCOL_ATA_NON_DATA;
  Packet.Length = EFI_ATA_PASS_THRU_LENGTH_NO_DATA_TRANSFER;
  return !EFI_ERROR (Member->Ata->PassThru (Member->Ata, Member->AtaPort, Member->AtaMultiplierPort, &Packet, NULL)) &&
         ((Result->AtaStatus & ATA_STATUS_FAILED) == 0);
}

BOOLEAN
FlushAtaDrive (IN CONST MEMBER *Member)
{
  EFI_ATA_STATUS_BLOCK *Result = AllocatePages (1);
  BOOLEAN Flushed;

  if (Result == NULL) {
    return FALSE;
  }

  // A drive without 48-bit addresses knows only the older command.
  Flushed = RunAtaCommand (Member, ATA_FLUSH_CACHE_EXT, Result) ||
            ((Result->AtaError == ATA_ERROR_ABORTED) && RunAtaCommand (Member, ATA_FLUSH_CACHE, Result));
  FreePages (Result, 1);
  return Flushed;
}
