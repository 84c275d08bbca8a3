/** @file
  The machine's drives and their NVMe controllers, from sysfs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/DriveList.h"
#include "Common/Device.h"

#include <stdio.h>
#include <string.h>

#define PCI_FOLDER   "/sys/bus/pci/devices/"
#define DRIVE_FOLDER "/sys/block/"

#define SERIAL_PAGE_HEADER 4

/** Reads the first line of a drive's attribute, after Skip bytes, as plain text. **/
STATIC BOOLEAN
ReadText (IN CONST DRIVE *Drive, IN CONST CHAR8 *Attribute, IN UINTN Skip, OUT CHAR8 *Buffer, IN UINTN Size)
{
  CHAR8 Raw[256] = "";
  TEXT Text = TextStart (Buffer, Size);

  SystemReadBytes (SystemPath (DRIVE_FOLDER "%s/%s", Drive->Name.Text, Attribute), Raw, sizeof (Raw) - 1);
  TextAppendUntrusted (&Text, Raw + Skip, strcspn (Raw + Skip, "\n"));
  return Text.Length != 0;
}

/** Returns a file of the PCI function of a drive's controller. Controller is "." or a folder in the drive's device. **/
STATIC PATH
FunctionFile (IN CONST DRIVE *Drive, IN CONST CHAR8 *Controller, IN CONST CHAR8 *File)
{
  return SystemPath (DRIVE_FOLDER "%s/device/%s/device/%s", Drive->Name.Text, Controller, File);
}

/** An NVMe namespace hangs below its controller or, with multipath, below a subsystem that lists its controllers. **/
STATIC BOOLEAN
FindController (IN CONST DRIVE *Drive, OUT WORD *Controller)
{
  glob_t Listed = SystemList (SystemPath (DRIVE_FOLDER "%s/device/nvme*", Drive->Name.Text));
  BOOLEAN Found = FALSE;

  for (UINTN Index = 0; !Found && (Index <= Listed.gl_pathc); Index++) {
    *Controller = PathPart ((Index == 0) ? "." : Listed.gl_pathv[Index - 1], 0);
    Found = SystemNumber (FunctionFile (Drive, Controller->Text, "class")) == MODULE_NVME_CLASS;
  }

  globfree (&Listed);
  return Found;
}

STATIC VOID
AddController (IN OUT DRIVE_LIST *List, IN OUT DRIVE *Drive, IN CONST CHAR8 *Folder)
{
  MODULE_DRIVE *Controller = &List->Controllers[List->ControllerCount];
  UINT8 Config[MODULE_CONFIG_SIZE];
  MODULE_LINK PortLink;
  TEXT Model = TextStart (Controller->Model, sizeof (Controller->Model));
  TEXT Serial = TextStart (Controller->Serial, sizeof (Controller->Serial));

  TextAppend (&Model, Drive->Model);
  TextAppend (&Serial, Drive->Serial);
  for (UINTN Index = 0; Index < List->ControllerCount; Index++) {
    if (
      (Serial.Length != 0) && (strcmp (List->Controllers[Index].Serial, Controller->Serial) == 0) &&
      (strcmp (List->Controllers[Index].Model, Controller->Model) == 0)) {
      return;
    }
  }

  Controller->VendorId = (UINT16)SystemNumber (FunctionFile (Drive, Folder, "vendor"));
  Controller->DeviceId = (UINT16)SystemNumber (FunctionFile (Drive, Folder, "device"));
  Controller->SubsystemId = (UINT16)SystemNumber (FunctionFile (Drive, Folder, "subsystem_device"));
  SystemReadBytes (FunctionFile (Drive, Folder, "config"), Config, sizeof (Config));
  ModuleParseLink (Config, &Controller->Link, &Controller->DriveLimit);
  SystemReadBytes (FunctionFile (Drive, Folder, "../config"), Config, sizeof (Config));
  ModuleParseLink (Config, &PortLink, &Controller->PortLimit);
  Drive->Controller = Controller;
  List->ControllerCount++;
}

STATIC VOID
AddDrive (IN OUT DRIVE_LIST *List, IN WORD Name)
{
  DRIVE *Drive = &List->Drives[List->Count];
  WORD Controller;

  Drive->Name = Name;
  Drive->Size = SystemNumber (SystemPath (DRIVE_FOLDER "%s/size", Name.Text)) * BCACHE_SECTOR_SIZE;
  if (
    (Drive->Size == 0) || !SystemHas (SystemPath (DRIVE_FOLDER "%s/device", Name.Text)) ||
    (SystemNumber (SystemPath (DRIVE_FOLDER "%s/hidden", Name.Text)) != 0)) {
    return;
  }

  Drive->Removable = SystemNumber (SystemPath (DRIVE_FOLDER "%s/removable", Name.Text)) != 0;
  ReadText (Drive, "device/model", 0, Drive->Model, sizeof (Drive->Model));

  // NVMe, then virtio, then SCSI and SATA.
  if (
    !ReadText (Drive, "device/serial", 0, Drive->Serial, sizeof (Drive->Serial)) &&
    !ReadText (Drive, "serial", 0, Drive->Serial, sizeof (Drive->Serial))) {
    ReadText (Drive, "device/vpd_pg80", SERIAL_PAGE_HEADER, Drive->Serial, sizeof (Drive->Serial));
  }

  if (FindController (Drive, &Controller)) {
    AddController (List, Drive, Controller.Text);
  }

  List->Count++;
}

DRIVE_LIST *
DriveListRead (VOID)
{
  DRIVE_LIST *List = AllocateOrExit (sizeof (*List));
  glob_t Folders = SystemList (SystemPath (DRIVE_FOLDER "*"));

  for (UINTN Index = 0; (Index < Folders.gl_pathc) && (List->Count < DRIVE_LIST_SIZE); Index++) {
    AddDrive (List, PathPart (Folders.gl_pathv[Index], 0));
  }

  globfree (&Folders);
  return List;
}

CONST DRIVE *
DriveListFind (IN CONST DRIVE_LIST *List, IN CONST CHAR8 *Name)
{
  for (UINTN Index = 0; Index < List->Count; Index++) {
    if (strcmp (List->Drives[Index].Name.Text, Name) == 0) {
      return &List->Drives[Index];
    }
  }

  return NULL;
}

CONST DRIVE *
DriveListOwner (IN CONST DRIVE_LIST *List, IN CONST MODULE_DRIVE *Controller OPTIONAL)
{
  for (UINTN Index = 0; (Controller != NULL) && (Index < List->Count); Index++) {
    if (List->Drives[Index].Controller == Controller) {
      return &List->Drives[Index];
    }
  }

  return NULL;
}

UINT32
DriveListFindHidingControllers (VOID)
{
  glob_t Functions = SystemList (SystemPath (PCI_FOLDER "*"));
  UINT32 Findings = 0;

  for (UINTN Index = 0; Index < Functions.gl_pathc; Index++) {
    WORD Address = PathPart (Functions.gl_pathv[Index], 0);

    Findings |= MODULE_BIT (ModuleCheckController (
      (UINT16)SystemNumber (SystemPath (PCI_FOLDER "%s/vendor", Address.Text)),
      (UINT16)SystemNumber (SystemPath (PCI_FOLDER "%s/device", Address.Text)),
      (UINT32)SystemNumber (SystemPath (PCI_FOLDER "%s/class", Address.Text))));
  }

  globfree (&Functions);
  return Findings & ~MODULE_BIT (ModuleFindingNone);
}
