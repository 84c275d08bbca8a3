/** @file
  Known parts, and what an ID, a model, a serial or a signature says about a device.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/BaseMemoryLib.h>

#include "Parts.h"

#define VENDOR_INTEL 0x8086
#define VENDOR_QEMU  0x1B36
#define CLASS_RAID   0x0104U

STATIC CONST MODULE_PART mParts[] = {
  { "Optane Memory H10", "HBRPEKNX", VENDOR_INTEL, 0x0975, 0x8410, 0x8510, { 2, 3 }, PART_HYBRID | PART_SERIAL_STEM },
  { "Optane Memory H20", "HBRPEKNL", VENDOR_INTEL, 0x09AD, 0, 0, { 2, 3 }, PART_HYBRID },
  { "Optane Memory", "MEMPEK1", VENDOR_INTEL, 0x2522, 0, 0, { 2, 3 }, 0 },
  { "Emulated module", "", VENDOR_QEMU, 0x0010, 0, 0, { 0, 0 }, PART_HYBRID | PART_SERIAL_STEM | PART_NEEDS_SUFFIX },
};

/// Intel's Volume Management Devices. 09AB is the stand-in that is left where a hidden port was.
STATIC CONST UINT16 mVmdIds[] = { 0x09AB, 0x201D, 0x28C0, 0x467F, 0x4C3D, 0x7D0B,
                                  0x9A0B, 0xA77F, 0xAD0B, 0xB06F, 0xB07F, 0xB60B };

STATIC UINTN
Length (IN CONST CHAR8 *String)
{
  UINTN Count = 0;

  while (String[Count] != '\0') {
    Count++;
  }
  return Count;
}

/// Returns where the part number starts in the model, or NULL.
STATIC CONST CHAR8 *
FindModelMark (IN CONST MODULE_DRIVE *Drive, IN CONST MODULE_PART *Part)
{
  UINTN Size = Length (Part->ModelMark);

  for (UINTN Start = 0; (Size != 0) && (Start + Size <= Length (Drive->Model)); Start++) {
    if (CompareMem (Drive->Model + Start, Part->ModelMark, Size) == 0) {
      return Drive->Model + Start;
    }
  }
  return NULL;
}

MODULE_ROLE
ModuleRoleBySerial (IN CONST MODULE_DRIVE *Drive)
{
  UINTN Size = Length (Drive->Serial);

  if ((Size < 3) || (Drive->Serial[Size - 2] != '-')) {
    return ModuleRoleNone;
  }
  if (Drive->Serial[Size - 1] == '1') {
    return ModuleRoleNand;
  }
  return (Drive->Serial[Size - 1] == '2') ? ModuleRoleOptane : ModuleRoleNone;
}

BOOLEAN
ModuleSharesStem (IN CONST MODULE_DRIVE *First, IN CONST MODULE_DRIVE *Second)
{
  UINTN Size = Length (First->Serial);

  return (Size != 0) && (Size == Length (Second->Serial)) &&
         (CompareMem (First->Serial, Second->Serial, Size - 1) == 0);
}

CONST MODULE_PART *
ModuleFindPart (IN CONST MODULE_DRIVE *Drive)
{
  CONST MODULE_PART *ById = NULL;

  for (CONST MODULE_PART *Part = mParts; Part < mParts + ARRAY_SIZE (mParts); Part++) {
    if (FindModelMark (Drive, Part) != NULL) {
      return Part;
    }
    if (
      (Drive->VendorId == Part->VendorId) && (Drive->DeviceId == Part->DeviceId) &&
      (((Part->Flags & PART_NEEDS_SUFFIX) == 0) || (ModuleRoleBySerial (Drive) != ModuleRoleNone))) {
      ById = Part;
    }
  }
  return ById;
}

MODULE_ROLE
ModuleRoleInPart (IN CONST MODULE_DRIVE *Drive, IN CONST MODULE_PART *Part)
{
  CONST CHAR8 *Number = FindModelMark (Drive, Part);
  MODULE_ROLE Role = ModuleRoleBySerial (Drive);

  if (
    ((Part->Flags & PART_HYBRID) == 0) ||
    ((Drive->SubsystemId != 0) && (Drive->SubsystemId == Part->OptaneSubsystemId))) {
    return ModuleRoleOptane;
  }
  if ((Drive->SubsystemId != 0) && (Drive->SubsystemId == Part->NandSubsystemId)) {
    return ModuleRoleNand;
  }
  if ((Number == NULL) || ((Role != ModuleRoleNone) && ((Part->Flags & PART_SERIAL_STEM) != 0))) {
    return Role;
  }
  // Some vendors put more words after the part number.
  while ((Number[1] != '\0') && (Number[1] != ' ')) {
    Number++;
  }
  return (*Number == 'O') ? ModuleRoleOptane : ModuleRoleNand;
}

MODULE_FINDING
ModuleCheckController (IN UINT16 VendorId, IN UINT16 DeviceId, IN UINT32 ClassCode)
{
  if (VendorId != VENDOR_INTEL) {
    return ModuleFindingNone;
  }
  for (UINTN Index = 0; Index < ARRAY_SIZE (mVmdIds); Index++) {
    if (DeviceId == mVmdIds[Index]) {
      return ModuleFindingVmd;
    }
  }
  return ((ClassCode >> 8) == CLASS_RAID) ? ModuleFindingRemapping : ModuleFindingNone;
}

BOOLEAN
ModuleIsRstAnchor (IN CONST VOID *Block)
{
  STATIC CONST CHAR8 Signature[] = "Intel Raid ISM Cfg Sig. ";

  // The first byte has been seen zeroed on a module that still held its volume.
  return CompareMem ((CONST CHAR8 *)Block + 1, Signature + 1, MODULE_RST_SIGNATURE_SIZE - 1) == 0;
}
