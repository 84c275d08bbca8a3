/** @file
  Works out which NVMe controllers share one M.2 card, and what is wrong with them.

  Freestanding: the caller gathers the facts, from PCI I/O in firmware or from sysfs in Linux.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef MODULE_LIB_H_
#define MODULE_LIB_H_

#include <Library/TextLib.h>

#define MODULE_MESSAGE_SIZE 256
#define MODULE_CONFIG_SIZE  256

/// Intel RST keeps its anchor in the second-last block of a member.
#define MODULE_RST_BLOCKS_FROM_END 2
#define MODULE_RST_SIGNATURE_SIZE  24

#define MODULE_NVME_CLASS 0x010802U

/// The set of findings that holds only this one.
#define MODULE_BIT(Finding) (1U << (Finding))

typedef enum {
  ModuleRoleNone,
  ModuleRoleNand,
  ModuleRoleOptane
} MODULE_ROLE;

/// The numbers appear in the public protocol and never change.
typedef enum {
  ModuleFindingNone = 0,
  ModuleFindingNandOnly = 1,
  ModuleFindingOptaneOnly = 2,
  ModuleFindingNarrowLink = 3,
  ModuleFindingSlowLink = 4,
  ModuleFindingRstVolume = 5,
  ModuleFindingCritical = 6,
  ModuleFindingWornOut = 7,
  ModuleFindingRemapping = 8, ///< Of the machine, not of a drive.
  ModuleFindingVmd = 9,       ///< Likewise.
  ModuleFindingCount
} MODULE_FINDING;

/// Zero where unknown.
typedef struct {
  UINT8 Width; ///< Lanes.
  UINT8 Speed; ///< The PCIe generation: 3 is 8 GT/s.
} MODULE_LINK;

typedef struct MODULE_DRIVE MODULE_DRIVE;

/// One NVMe controller.
struct MODULE_DRIVE {
  //
  // Facts from the caller, each zero or empty where unknown.
  //
  UINT16 VendorId;
  UINT16 DeviceId;
  UINT16 SubsystemId;
  MODULE_LINK Link;       ///< As trained.
  MODULE_LINK DriveLimit; ///< The most that the controller can do.
  MODULE_LINK PortLimit;  ///< The most that the port above it can do.
  UINT8 CriticalWarning;  ///< Byte 0 of the SMART log.
  UINT8 PercentUsed;      ///< Byte 5 of the SMART log.
  BOOLEAN HasRstSignature;
  BOOLEAN LacksCache; ///< It holds a volume whose cache was not found.
  CHAR8 Model[41];    ///< Terminated and trimmed, as TextAppendUntrusted() leaves it.
  CHAR8 Serial[21];
  //
  // Results of ModuleRecognise().
  //
  CONST CHAR8 *Product; ///< Such as "Optane Memory H10"; NULL for an ordinary drive.
  MODULE_ROLE Role;
  MODULE_DRIVE *Partner; ///< The other half of the card, or NULL.
  MODULE_LINK Expected;
  UINT32 Findings; ///< MODULE_BIT()s. One about a whole card is set on both halves.
};

/** Pairs and diagnoses all the NVMe controllers of a machine, given in any order. **/
VOID
ModuleRecognise (IN OUT MODULE_DRIVE *Drives, IN UINTN Count);

/**
  Tells whether a PCI function of any kind shows that NVMe drives may be hidden.

  @param[in] ClassCode  Class, subclass and interface, as in MODULE_NVME_CLASS.

  @return  ModuleFindingVmd, ModuleFindingRemapping or ModuleFindingNone.
**/
MODULE_FINDING
ModuleCheckController (IN UINT16 VendorId, IN UINT16 DeviceId, IN UINT32 ClassCode);

/** Reads the link from MODULE_CONFIG_SIZE bytes of configuration space. Both are zero without PCI Express. **/
VOID
ModuleParseLink (IN CONST UINT8 *Config, OUT MODULE_LINK *Trained, OUT MODULE_LINK *Limit);

/** Tells whether a block, of which MODULE_RST_SIGNATURE_SIZE bytes are read, is Intel RST's anchor. **/
BOOLEAN
ModuleIsRstAnchor (IN CONST VOID *Block);

/** Tells whether a drive's finding is to be shown: one that both halves share is shown for the NAND alone. **/
BOOLEAN
ModuleReports (IN CONST MODULE_DRIVE *Drive, IN MODULE_FINDING Finding);

/** Returns a stable name for programs, such as "nand-only". **/
CONST CHAR8 *
ModuleFindingName (IN MODULE_FINDING Finding);

/**
  Writes the drive, the cause and what to do, without a final full stop.

  @param[in] Drive  Ignored, and may be NULL, for a finding of the machine.
**/
VOID
ModuleDescribe (IN CONST MODULE_DRIVE *Drive OPTIONAL, IN MODULE_FINDING Finding, OUT CHAR8 *Buffer, IN UINTN Size);

#endif
