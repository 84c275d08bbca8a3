/** @file
  A shell application that uses TierCache volumes through the standard protocols alone.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef VOLUME_TEST_H_
#define VOLUME_TEST_H_

#include <Uefi.h>

#include <Library/BaseLib.h>
#include <Library/BaseMemoryLib.h>
#include <Library/DevicePathLib.h>
#include <Library/MemoryAllocationLib.h>
#include <Library/UefiBootServicesTableLib.h>
#include <Library/UefiLib.h>
#include <Protocol/BlockIo.h>
#include <Protocol/BlockIo2.h>
#include <Protocol/LoadedImage.h>
#include <Protocol/ShellParameters.h>

#define MAX_VOLUMES 8

typedef struct {
  EFI_HANDLE Handle;
  EFI_BLOCK_IO_PROTOCOL *Io;
  EFI_BLOCK_IO2_PROTOCOL *Io2;
} DISK;

/// Pool blocks, page ranges and events that were handed out while watching, and not given back.
typedef struct {
  INTN Driver;
  INTN Others;
} OUTSTANDING;

/** Finds the volumes, in the order of their device paths, and returns how many there are. **/
UINTN
FindVolumes (OUT DISK Volumes[MAX_VOLUMES]);

/** Finds the disk at PCI address 3.0, which carries data to and from the host. **/
EFI_BLOCK_IO_PROTOCOL *FindScratch (VOID);

/** Prints one line for each volume. **/
EFI_STATUS
ListVolumes (VOID);

/** Prints the verdict of each volume in the hand-off table. **/
EFI_STATUS
ListHandOffVerdicts (VOID);

/** Makes a RAM disk from the first Size bytes of the scratch disk. **/
EFI_STATUS
AddRamDisk (IN UINTN Size);

/** Copies the whole volume to the scratch disk, in requests of many sizes through both protocols. **/
EFI_STATUS
DumpVolume (IN DISK *Volume);

/**
  Copies blocks between the volume and the same offset of the scratch disk.

  @param[in] Stride  If not 0, repeat at this distance up to the volume's end.
**/
EFI_STATUS
CopyBlocks (IN DISK *Volume, IN BOOLEAN Write, IN EFI_LBA Lba, IN UINTN Blocks, IN UINTN Stride);

/** Checks what the UEFI specification demands of Block IO and Block IO 2. Leaves the contents as they were. **/
EFI_STATUS
CheckRules (IN DISK *Volume);

/**
  Takes the only volume down and up again, and prints what has grown.

  @param[in] How  "backing", "cache", "everything", or "unload" with TierCacheDxe.efi beside this program.
**/
EFI_STATUS
CycleVolume (IN DISK *Volume, IN CONST CHAR16 *How, IN UINTN Rounds);

/** Unloads the driver and then reconnects everything, to show what the platform leaks by itself. **/
EFI_STATUS
CycleWithoutDriver (IN DISK *Volume, IN UINTN Rounds);

/** Opens the volume for good, so that the driver cannot withdraw it. **/
EFI_STATUS
HoldVolume (IN DISK *Volume);

/** Connects the volume again after giving its device path to another handle, so that firmware refuses its disk. **/
EFI_STATUS
DisplaceVolume (IN DISK *Volume);

/** Connects the only volume again and again, failing each of the driver's allocations in turn. **/
EFI_STATUS
StarveDriver (IN DISK *Volume);

/** Starts or stops watching the boot services that allocate. **/
VOID
WatchAllocations (IN BOOLEAN Watch);

/** Names the image whose allocations count as the driver's. **/
VOID
SetWatchedDriver (IN EFI_HANDLE Image);

/** Makes the driver's Nth allocation from now fail (0: none), and tells whether the previous order was carried out. **/
BOOLEAN
FailAllocation (IN UINTN Nth);

/** Counts what is outstanding. **/
OUTSTANDING
CountOutstanding (VOID);

#endif
