/** @file
  The machine's drives and their NVMe controllers, from sysfs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef DRIVE_LIST_H_
#define DRIVE_LIST_H_

#include "System/Request.h"
#include "System/System.h"

#include <Library/ModuleLib.h>

#define DRIVE_LIST_SIZE 256

/// A whole drive.
typedef struct {
  WORD Name; ///< The kernel's, such as nvme0n1.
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

/** Lists the drives, by name. Virtual and empty ones are left out. Free the result. **/
DRIVE_LIST *DriveListRead (VOID);

/** Returns a drive by the kernel's name, or NULL. **/
CONST DRIVE *
DriveListFind (IN CONST DRIVE_LIST *List, IN CONST CHAR8 *Name);

/** Returns the drive of a controller, or NULL for NULL. **/
CONST DRIVE *
DriveListOwner (IN CONST DRIVE_LIST *List, IN CONST MODULE_DRIVE *Controller OPTIONAL);

/** Returns the findings, as MODULE_BIT()s, of the PCI functions that may hide drives. **/
UINT32
DriveListFindHidingControllers (VOID);

#endif
