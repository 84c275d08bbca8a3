/** @file
  What Linux's sysfs says about block devices.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CONVERT_SYSFS_H_
#define CONVERT_SYSFS_H_

#include "System/Request.h"

#include <Library/ModuleLib.h>
#include <limits.h>

#define SYSFS_ROOT      "/sys"
#define DRIVE_NAME_SIZE 64
#define DRIVE_LIST_SIZE 256

/// A whole drive.
typedef struct {
  CHAR8 Name[DRIVE_NAME_SIZE]; ///< The kernel's, such as nvme0n1.
  CHAR8 Model[64];
  CHAR8 Serial[REQUEST_SERIAL_SIZE];
  UINT64 Size;
  BOOLEAN Removable;
  MODULE_DRIVE *Controller; ///< NULL but for the first namespace of an NVMe drive.
} DRIVE;

typedef struct {
  UINTN Count;
  DRIVE Drives[DRIVE_LIST_SIZE];
  UINTN ControllerCount;
  MODULE_DRIVE Controllers[DRIVE_LIST_SIZE]; ///< Not yet recognised.
} DRIVE_LIST;

/** Formats a path into PATH_MAX bytes, and returns it. One that is too long comes out empty. **/
CONST CHAR8 *
FormatPath (OUT CHAR8 *Path, IN CONST CHAR8 *Format, ...) __attribute__ ((format (printf, 2, 3)));

/** Reads a decimal or 0x number from a file in Folder; 0 where there is none. **/
UINT64
AttributeNumber (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name);

/** Tells whether Folder has an entry. **/
BOOLEAN
AttributeExists (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name);

/** Resolves a link in Folder, or "..", and gives the last part of the result, in DRIVE_NAME_SIZE bytes. **/
BOOLEAN
AttributeLink (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name, OUT CHAR8 *Target);

/** Writes to an existing file in Folder. **/
BOOLEAN
AttributeWrite (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name, IN CONST CHAR8 *Value);

/** Lists the drives below a sysfs root, by name. Virtual and empty ones are left out. Free the result. **/
DRIVE_LIST *
DriveListRead (IN CONST CHAR8 *Root);

/** Returns a drive by the kernel's name, or NULL. **/
CONST DRIVE *
DriveListFind (IN CONST DRIVE_LIST *List, IN CONST CHAR8 *Name);

/** Returns the drive of a controller, or NULL for NULL. **/
CONST DRIVE *
DriveListOwner (IN CONST DRIVE_LIST *List, IN CONST MODULE_DRIVE *Controller OPTIONAL);

/** Returns the findings, as MODULE_BIT()s, of the PCI functions that may hide drives. **/
UINT32
DriveListHiders (IN CONST CHAR8 *Root);

#endif
