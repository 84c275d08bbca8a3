/** @file
  Gathers facts for ModuleLib from PCI configuration space and the NVMe drives. Writes nothing.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Survey.h"

#include <IndustryStandard/Nvme.h>
#include <IndustryStandard/Pci.h>
#include <Protocol/PciIo.h>

#define SMART_LOG_SIZE    512
#define SMART_LOG_REQUEST ((((SMART_LOG_SIZE / 4) - 1) << 16) | LID_SMART_INFO)
#define EVERY_NAMESPACE   MAX_UINT32

#define CLASS_PCI_BRIDGE 0x0604U

/// Left out when only one disk's drives are surveyed: the card's other half was then not looked for.
#define FINDINGS_OF_ABSENCE (MODULE_BIT (ModuleFindingNandOnly) | MODULE_BIT (ModuleFindingOptaneOnly))

typedef union {
  PCI_TYPE00 Device;
  PCI_TYPE01 Bridge;
  UINT8 Bytes[MODULE_CONFIG_SIZE];
} CONFIG;

typedef struct {
  EFI_HANDLE *Handles;
  UINTN Count;
} HANDLES;

/** Returns a PCI function's class code, or 0. Of an NVMe controller or a bridge, it reads all of Config. **/
STATIC UINT32
ReadFunction (IN EFI_HANDLE Handle, OUT CONFIG *Config, OUT TIER_CACHE_PCI_ADDRESS *Address)
{
  EFI_PCI_IO_PROTOCOL *PciIo;
  UINTN Place[4];
  UINT32 Class;

  ZeroMem (Config, sizeof (*Config));
  if (
    EFI_ERROR (gBS->HandleProtocol (Handle, &gEfiPciIoProtocolGuid, (VOID **)&PciIo)) ||
    EFI_ERROR (LOG_IF_ERROR (PciIo->GetLocation (PciIo, &Place[0], &Place[1], &Place[2], &Place[3]))) ||
    EFI_ERROR (LOG_IF_ERROR (PciIo->Pci.Read (PciIo, EfiPciIoWidthUint32, 0, PCI_CACHELINE_SIZE_OFFSET / 4, Config)))) {
    return 0;
  }

  Address->Segment = (UINT16)Place[0];
  Address->Bus = (UINT8)Place[1];
  Address->Device = (UINT8)Place[2];
  Address->Function = (UINT8)Place[3];
  Class = ReadUnaligned32 ((UINT32 *)&Config->Device.Hdr.RevisionID) >> 8;
  if ((Class == MODULE_NVME_CLASS) || ((Class >> 8) == CLASS_PCI_BRIDGE)) {
    (VOID) LOG_IF_ERROR (PciIo->Pci.Read (PciIo, EfiPciIoWidthUint32, 0, sizeof (*Config) / 4, Config));
  }

  return Class;
}

/** Returns the PCI function that a device path leads through last, or NULL. **/
STATIC EFI_HANDLE
FindFunction (IN EFI_DEVICE_PATH_PROTOCOL *Path OPTIONAL)
{
  EFI_HANDLE Handle;

  return ((Path == NULL) || EFI_ERROR (gBS->LocateDevicePath (&gEfiPciIoProtocolGuid, &Path, &Handle))) ? NULL : Handle;
}

/** Walks up the bridges. The nearest is the other end of the link, and the last is the root port. **/
STATIC VOID
ReadPorts (IN EFI_HANDLE Handle, IN OUT MODULE_DRIVE *Drive, IN OUT TIER_CACHE_DRIVE *Listed)
{
  EFI_DEVICE_PATH_PROTOCOL *Path = LOG_IF_NULL (DuplicateDevicePath (DevicePathFromHandle (Handle)));
  EFI_DEVICE_PATH_PROTOCOL *Last;
  EFI_HANDLE Bridge;
  MODULE_LINK Unused;
  CONFIG Config;

  if (Path == NULL) {
    return;
  }

  while (!IsDevicePathEnd (Path)) {
    for (Last = Path; !IsDevicePathEnd (NextDevicePathNode (Last)); Last = NextDevicePathNode (Last)) {
    }

    SetDevicePathEndNode (Last);
    Bridge = FindFunction (Path);
    if (
      (Bridge != NULL) && (ReadFunction (Bridge, &Config, &Listed->RootPort) != 0) &&
      ((Listed->Flags & TIER_CACHE_DRIVE_HAS_PORT) == 0)) {
      Listed->Flags |= TIER_CACHE_DRIVE_HAS_PORT;
      ModuleParseLink (Config.Bytes, &Unused, &Drive->PortLimit);
    }
  }

  FreePool (Path);
}

/** Takes the size of the controller's first namespace, and looks there for Intel RST's anchor. **/
STATIC VOID
ReadNamespace (IN EFI_HANDLE Handle, IN VOID *Page, IN OUT MODULE_DRIVE *Drive, IN OUT TIER_CACHE_DRIVE *Listed)
{
  EFI_BLOCK_IO_PROTOCOL *BlockIo;
  EFI_BLOCK_IO_MEDIA *Media;
  EFI_DEVICE_PATH_PROTOCOL *Rest;
  EFI_HANDLE Parent;
  HANDLES Disks;

  if (EFI_ERROR (gBS->LocateHandleBuffer (ByProtocol, &gEfiBlockIoProtocolGuid, NULL, &Disks.Count, &Disks.Handles))) {
    return;
  }

  for (UINTN Index = 0; (Index < Disks.Count) && (Listed->Size == 0); Index++) {
    Rest = DevicePathFromHandle (Disks.Handles[Index]);
    if (
      (Rest != NULL) && !EFI_ERROR (gBS->LocateDevicePath (&gEfiPciIoProtocolGuid, &Rest, &Parent)) &&
      (Parent == Handle) && !IsDevicePathEnd (Rest) && IsDevicePathEnd (NextDevicePathNode (Rest)) &&
      !EFI_ERROR (gBS->HandleProtocol (Disks.Handles[Index], &gEfiBlockIoProtocolGuid, (VOID **)&BlockIo))) {
      Media = BlockIo->Media;
      Listed->Size = (Media->LastBlock + 1) * Media->BlockSize;
      Drive->HasRstSignature =
        (Media->BlockSize <= EFI_PAGE_SIZE) &&
        !EFI_ERROR (LOG_IF_ERROR (BlockIo->ReadBlocks (
          BlockIo, Media->MediaId, Media->LastBlock + 1 - MODULE_RST_BLOCKS_FROM_END, Media->BlockSize, Page))) &&
        ModuleIsRstAnchor (Page);
    }
  }

  FreePool ((VOID *)Disks.Handles);
}

/** A member's model and serial are known already, and a member that has stopped answering is not asked again. **/
STATIC VOID
AskDrive (
  IN EFI_HANDLE Handle, IN BOOLEAN InFull, IN VOID *Page, IN OUT MODULE_DRIVE *Drive, IN OUT TIER_CACHE_DRIVE *Listed)
{
  EFI_NVM_EXPRESS_PASS_THRU_PROTOCOL *Nvme;
  NVME_ADMIN_CONTROLLER_DATA *Identity = Page;
  NVME_SMART_HEALTH_INFO_LOG *Health = Page;
  CONST MEMBER *Member = NULL;
  TEXT Model = TextStart (Drive->Model, sizeof (Drive->Model));
  TEXT Serial = TextStart (Drive->Serial, sizeof (Drive->Serial));

  for (UINTN Index = 0; Index < gMemberCount; Index++) {
    if (FindFunction (MEMBER_OF (gMembers[Index])->Path) == Handle) {
      Member = MEMBER_OF (gMembers[Index]);
    }
  }

  if (Member != NULL) {
    TextAppend (&Model, Member->Model);
    TextAppend (&Serial, Member->Serial);
  }

  if (
    ((Member != NULL) && Member->Gone) ||
    EFI_ERROR (gBS->HandleProtocol (Handle, &gEfiNvmExpressPassThruProtocolGuid, (VOID **)&Nvme))) {
    return;
  }

  if (Member == NULL) {
    if (EFI_ERROR (NvmeAdminRead (Nvme, NVME_ADMIN_IDENTIFY_CMD, 0, NVME_IDENTIFY_CONTROLLER, Page, EFI_PAGE_SIZE))) {
      return;
    }

    TextAppendUntrusted (&Model, Identity->Mn, sizeof (Identity->Mn));
    TextAppendUntrusted (&Serial, Identity->Sn, sizeof (Identity->Sn));
  }

  if (!EFI_ERROR (
        NvmeAdminRead (Nvme, NVME_ADMIN_GET_LOG_PAGE_CMD, EVERY_NAMESPACE, SMART_LOG_REQUEST, Page, SMART_LOG_SIZE))) {
    Listed->Flags |= TIER_CACHE_DRIVE_HAS_HEALTH;
    // The header splits this byte into bit fields.
    Drive->CriticalWarning = *(UINT8 *)Health;
    Drive->PercentUsed = Health->PercentageUsed;
  }

  if (InFull) {
    ReadNamespace (Handle, Page, Drive, Listed);
  }
}

/** Tells whether a controller has a slow drive that expects a cache, and has found none. **/
STATIC BOOLEAN
LacksCache (IN EFI_HANDLE Handle)
{
  for (CONST DISK *Disk = FirstDisk (); Disk != NULL; Disk = NextDisk (Disk)) {
    CONST BCACHE_MEMBER *Backing = Disk->Volume.Backing;

    if (
      (Backing != NULL) && (Backing->State != BcacheStateNone) && (Disk->Cache == NULL) &&
      (FindFunction (Disk->Head->Path) == Handle)) {
      return TRUE;
    }
  }

  return FALSE;
}

STATIC VOID
AddFunction (IN OUT SURVEY *Survey, IN EFI_HANDLE Handle, IN BOOLEAN InFull, IN VOID *Page)
{
  MODULE_DRIVE *Drive = &Survey->Drives[Survey->Count];
  TIER_CACHE_DRIVE *Listed = &Survey->Listed[Survey->Count];
  CONFIG Config;
  UINT32 Class = ReadFunction (Handle, &Config, &Listed->Address);

  if (InFull) {
    Survey->MachineFindings |=
      MODULE_BIT (ModuleCheckController (Config.Device.Hdr.VendorId, Config.Device.Hdr.DeviceId, Class));
  }

  if (Class == MODULE_NVME_CLASS) {
    Survey->Count++;
    Drive->VendorId = Config.Device.Hdr.VendorId;
    Drive->DeviceId = Config.Device.Hdr.DeviceId;
    Drive->SubsystemId = Config.Device.Device.SubsystemID;
    Drive->LacksCache = LacksCache (Handle);
    ModuleParseLink (Config.Bytes, &Drive->Link, &Drive->DriveLimit);
    ReadPorts (Handle, Drive, Listed);
    AskDrive (Handle, InFull, Page, Drive, Listed);
  }
}

SURVEY *
TakeSurvey (IN CONST DISK *Only OPTIONAL)
{
  VOID *Page = LOG_IF_NULL (AllocatePages (1));
  SURVEY *Survey = (Page != NULL) ? LOG_IF_NULL (AllocateZeroPool (sizeof (*Survey))) : NULL;
  EFI_HANDLE Backing = (Only != NULL) ? FindFunction (Only->Head->Path) : NULL;
  EFI_HANDLE Cache = ((Only != NULL) && (Only->Cache != NULL)) ? FindFunction (Only->Cache->Path) : NULL;
  HANDLES Functions;

  if (
    (Survey != NULL) && !EFI_ERROR (gBS->LocateHandleBuffer (
                          ByProtocol, &gEfiPciIoProtocolGuid, NULL, &Functions.Count, &Functions.Handles))) {
    for (UINTN Index = 0; (Index < Functions.Count) && (Survey->Count < MAX_SURVEYED_DRIVES); Index++) {
      if ((Only == NULL) || (Functions.Handles[Index] == Backing) || (Functions.Handles[Index] == Cache)) {
        AddFunction (Survey, Functions.Handles[Index], Only == NULL, Page);
      }
    }

    FreePool ((VOID *)Functions.Handles);
    ModuleRecognise (Survey->Drives, Survey->Count);
    for (UINTN Index = 0; (Only != NULL) && (Index < Survey->Count); Index++) {
      Survey->Drives[Index].Findings &= ~FINDINGS_OF_ABSENCE;
    }
  }

  if (Page != NULL) {
    FreePages (Page, 1);
  }

  return Survey;
}
