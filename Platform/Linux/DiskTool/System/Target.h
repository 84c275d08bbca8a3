/** @file
  A drive, partition or image file that a job is to work on. Failures leave a refusal.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TARGET_H_
#define TARGET_H_

#include "Common/FileDevice.h"
#include "Common/Gpt.h"
#include "System/System.h"

/// Must stay where it is in memory while it is open.
typedef struct {
  CHAR8 Path[PATH_MAX];
  WORD Name;        ///< The kernel's. Empty for an image file.
  WORD Drive;       ///< The kernel's name of the whole drive.
  UINT32 Partition; ///< Its number; 0 for a whole drive.
  UINT8 PartitionGuid[GUID_SIZE];
  UINT64 WindowOffset; ///< The partition of an image that the job is about.
  UINT64 WindowSize;
  UINT32 LeastBlockSize; ///< For a new volume that is to have larger sectors than its drive.
  BCACHE_DEVICE *Device; ///< NULL unless open.
  FILE_DEVICE File;
  WINDOW Window;
} TARGET;

typedef enum {
  TargetToLook,     ///< Read-only, whoever else uses it.
  TargetToRehearse, ///< The same, but an image must be free to write.
  TargetToShare,    ///< To write, although Linux's bcache holds it.
  TargetToWrite     ///< Exclusive.
} TARGET_ACCESS;

/** Looks a path up. **/
BOOLEAN
TargetFind (OUT TARGET *Target, IN CONST CHAR8 *Path);

/** Tells whether a target is an image file, and not a block device. **/
BOOLEAN
TargetIsImage (IN CONST TARGET *Target);

/** Returns a file in a block device's sysfs folder. **/
PATH
TargetAttribute (IN CONST TARGET *Target, IN CONST CHAR8 *Attribute);

/** Sets Target->Device. An image's sector size is told from its superblock or GPT. **/
BOOLEAN
TargetOpen (IN OUT TARGET *Target, IN TARGET_ACCESS Access);

/** Closes a target, if it is open. **/
VOID
TargetClose (IN OUT TARGET *Target);

/** Tells the kernel and udev that a target that was open to write has changed. Closes it even on failure. **/
BOOLEAN
TargetCloseChanged (IN OUT TARGET *Target);

/** Makes a plan's id depend on which drive or file an open target is. **/
VOID
TargetBindPlan (IN CONST TARGET *Target, IN OUT PLAN *Plan);

#endif
