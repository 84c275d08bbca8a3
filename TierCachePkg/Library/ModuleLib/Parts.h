/** @file
  The table of known parts.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef MODULE_PARTS_H_
#define MODULE_PARTS_H_

#include <Library/ModuleLib.h>

#define PART_HYBRID       0x1U ///< A NAND half and an Optane half; otherwise Optane alone.
#define PART_SERIAL_STEM  0x2U ///< The halves' serials are known to differ only in "-1" and "-2".
#define PART_NEEDS_SUFFIX 0x4U ///< Ordinary drives have these IDs too, but no such serial.

/// Fields are zero or empty where they are unknown.
typedef struct {
  CHAR8 Product[18];
  CHAR8 ModelMark[10]; ///< Found somewhere in the model.
  UINT16 VendorId;
  UINT16 DeviceId;
  UINT16 NandSubsystemId;
  UINT16 OptaneSubsystemId;
  MODULE_LINK Link; ///< Of each controller.
  UINT8 Flags;
} MODULE_PART;

/** Returns the drive's row of the table, or NULL. **/
CONST MODULE_PART *
ModuleFindPart (IN CONST MODULE_DRIVE *Drive);

/** Returns the role that a serial ending in "-1" or "-2" gives. **/
MODULE_ROLE
ModuleRoleBySerial (IN CONST MODULE_DRIVE *Drive);

/** Returns the role of a drive whose part is known. **/
MODULE_ROLE
ModuleRoleInPart (IN CONST MODULE_DRIVE *Drive, IN CONST MODULE_PART *Part);

/** Tells whether two serials are the same but for their last character. **/
BOOLEAN
ModuleSharesStem (IN CONST MODULE_DRIVE *First, IN CONST MODULE_DRIVE *Second);

#endif
