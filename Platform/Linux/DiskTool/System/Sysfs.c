/** @file
  What Linux's sysfs says about block devices.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Sysfs.h"
#include "Common/Device.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SERIAL_PAGE_HEADER 4

CONST CHAR8 *
FormatPath (OUT CHAR8 *Path, IN CONST CHAR8 *Format, ...)
{
  va_list Arguments;

  va_start (Arguments, Format);
  if (vsnprintf (Path, PATH_MAX, Format, Arguments) >= PATH_MAX) {
    Path[0] = '\0';
  }

  va_end (Arguments);
  return Path;
}

/** Zeroes the buffer, then reads into it. **/
STATIC UINTN
ReadRaw (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name, OUT VOID *Buffer, IN UINTN Size)
{
  CHAR8 Path[PATH_MAX];
  FILE *File = fopen (FormatPath (Path, "%s/%s", Folder, Name), "re");
  UINTN Length = 0;

  memset (Buffer, 0, Size);
  if (File != NULL) {
    Length = fread (Buffer, 1, Size, File);
    fclose (File);
  }

  return Length;
}

/** Reads the first line, after Skip bytes, as plain text. **/
STATIC BOOLEAN
ReadText (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name, IN UINTN Skip, OUT CHAR8 *Buffer, IN UINTN Size)
{
  CHAR8 Raw[256] = "";
  TEXT Text = TextStart (Buffer, Size);

  ReadRaw (Folder, Name, Raw, sizeof (Raw) - 1);
  TextAppendUntrusted (&Text, Raw + Skip, strcspn (Raw + Skip, "\n"));
  return Text.Length != 0;
}

UINT64
AttributeNumber (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name)
{
  CHAR8 Text[32];

  ReadText (Folder, Name, 0, Text, sizeof (Text));
  return strtoull (Text, NULL, 0);
}

BOOLEAN
AttributeExists (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name)
{
  CHAR8 Path[PATH_MAX];

  return access (FormatPath (Path, "%s/%s", Folder, Name), F_OK) == 0;
}

BOOLEAN
AttributeLink (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name, OUT CHAR8 *Target)
{
  CHAR8 Path[PATH_MAX];
  CHAR8 Resolved[PATH_MAX];

  Target[0] = '\0';
  return (realpath (FormatPath (Path, "%s/%s", Folder, Name), Resolved) != NULL) &&
         (snprintf (Target, DRIVE_NAME_SIZE, "%s", strrchr (Resolved, '/') + 1) < DRIVE_NAME_SIZE);
}

BOOLEAN
AttributeWrite (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name, IN CONST CHAR8 *Value)
{
  CHAR8 Path[PATH_MAX];
  int File = open (FormatPath (Path, "%s/%s", Folder, Name), O_WRONLY | O_CLOEXEC);
  BOOLEAN Done;

  if (File < 0) {
    return FALSE;
  }

  Done = write (File, Value, strlen (Value)) == (ssize_t)strlen (Value);
  close (File);
  return Done;
}

/** Finds the PCI function of an NVMe namespace, which hangs below its controller or, with multipath, a subsystem. **/
STATIC BOOLEAN
FindNvmeFunction (IN CONST CHAR8 *Folder, OUT CHAR8 *Function)
{
  CHAR8 Path[PATH_MAX];
  struct dirent *Entry;
  DIR *Subsystem;
  BOOLEAN Found;

  Found = AttributeNumber (FormatPath (Function, "%s/device/device", Folder), "class") == MODULE_NVME_CLASS;
  Subsystem = opendir (FormatPath (Path, "%s/device", Folder));
  while (!Found && (Subsystem != NULL) && ((Entry = readdir (Subsystem)) != NULL)) {
    Found =
      (strncmp (Entry->d_name, "nvme", 4) == 0) &&
      (AttributeNumber (FormatPath (Function, "%s/%s/device", Path, Entry->d_name), "class") == MODULE_NVME_CLASS);
  }

  if (Subsystem != NULL) {
    closedir (Subsystem);
  }

  return Found;
}

STATIC VOID
AddController (IN OUT DRIVE_LIST *List, IN OUT DRIVE *Drive, IN CONST CHAR8 *Function)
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

  Controller->VendorId = (UINT16)AttributeNumber (Function, "vendor");
  Controller->DeviceId = (UINT16)AttributeNumber (Function, "device");
  Controller->SubsystemId = (UINT16)AttributeNumber (Function, "subsystem_device");
  ReadRaw (Function, "config", Config, sizeof (Config));
  ModuleParseLink (Config, &Controller->Link, &Controller->DriveLimit);
  ReadRaw (Function, "../config", Config, sizeof (Config));
  ModuleParseLink (Config, &PortLink, &Controller->PortLimit);
  Drive->Controller = Controller;
  List->ControllerCount++;
}

STATIC VOID
AddDrive (IN OUT DRIVE_LIST *List, IN CONST CHAR8 *Root, IN CONST CHAR8 *Name)
{
  DRIVE *Drive = &List->Drives[List->Count];
  CHAR8 Folder[PATH_MAX];
  CHAR8 Function[PATH_MAX];

  FormatPath (Folder, "%s/block/%s", Root, Name);
  Drive->Size = AttributeNumber (Folder, "size") * BCACHE_SECTOR_SIZE;
  if (
    (Drive->Size == 0) || !AttributeExists (Folder, "device") || (AttributeNumber (Folder, "hidden") != 0) ||
    (snprintf (Drive->Name, sizeof (Drive->Name), "%s", Name) >= (int)sizeof (Drive->Name))) {
    return;
  }

  Drive->Removable = AttributeNumber (Folder, "removable") != 0;
  ReadText (Folder, "device/model", 0, Drive->Model, sizeof (Drive->Model));

  // NVMe, then virtio, then SCSI and SATA.
  if (
    !ReadText (Folder, "device/serial", 0, Drive->Serial, sizeof (Drive->Serial)) &&
    !ReadText (Folder, "serial", 0, Drive->Serial, sizeof (Drive->Serial))) {
    ReadText (Folder, "device/vpd_pg80", SERIAL_PAGE_HEADER, Drive->Serial, sizeof (Drive->Serial));
  }

  if (FindNvmeFunction (Folder, Function)) {
    AddController (List, Drive, Function);
  }

  List->Count++;
}

DRIVE_LIST *
DriveListRead (IN CONST CHAR8 *Root)
{
  DRIVE_LIST *List = AllocateOrExit (sizeof (*List));
  CHAR8 Path[PATH_MAX];
  struct dirent **Entries = NULL;
  int Count = scandir (FormatPath (Path, "%s/block", Root), &Entries, NULL, alphasort);

  for (int Index = 0; Index < Count; Index++) {
    if (List->Count < DRIVE_LIST_SIZE) {
      AddDrive (List, Root, Entries[Index]->d_name);
    }

    free (Entries[Index]);
  }

  free (Entries);
  return List;
}

CONST DRIVE *
DriveListFind (IN CONST DRIVE_LIST *List, IN CONST CHAR8 *Name)
{
  for (UINTN Index = 0; Index < List->Count; Index++) {
    if (strcmp (List->Drives[Index].Name, Name) == 0) {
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
DriveListHiders (IN CONST CHAR8 *Root)
{
  CHAR8 Path[PATH_MAX];
  DIR *Functions = opendir (FormatPath (Path, "%s/bus/pci/devices", Root));
  struct dirent *Entry;
  UINT32 Findings = 0;

  if (Functions == NULL) {
    return 0;
  }

  while ((Entry = readdir (Functions)) != NULL) {
    FormatPath (Path, "%s/bus/pci/devices/%s", Root, Entry->d_name);
    Findings |= MODULE_BIT (ModuleCheckController (
      (UINT16)AttributeNumber (Path, "vendor"),
      (UINT16)AttributeNumber (Path, "device"),
      (UINT32)AttributeNumber (Path, "class")));
  }

  closedir (Functions);
  return Findings & ~MODULE_BIT (ModuleFindingNone);
}
