/** @file
  The spare superblock, in the last 4 KiB before a volume. Docs/Format.md describes it.

  It holds only what says which volume this is. Linux does not update it, so it cannot know the state or the mode.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SPARE_H_
#define SPARE_H_

#include "Common/Plan.h"

/// Where our volumes start: past the plain disk's table, and with room for their own before a partition at 1 MiB.
#define USUAL_DATA_OFFSET (512ULL * SIZE_1KB)

#define SPARE_OFFSET (USUAL_DATA_OFFSET - SIZE_4KB)

typedef struct {
  UINT64 Checksum;
  CHAR8 Magic[24];
  UINT64 DataOffset;
  UINT64 BlockSize;
  UINT8 DeviceUuid[BCACHE_UUID_SIZE];
  UINT8 SetUuid[BCACHE_UUID_SIZE];
  UINT8 Label[BCACHE_LABEL_SIZE];
} SPARE;

/** Tells whether a drive has a sound spare. One that cannot be read counts as absent. **/
BOOLEAN
SpareRead (IN BCACHE_DEVICE *Device, OUT SPARE *Spare);

/** Plans a step that writes the spare, if the volume starts at the usual offset and nothing else has the block. **/
VOID
SparePlanWrite (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN CONST BCACHE_DISK_SUPERBLOCK *Superblock);

/** Plans a step that zeroes the spare, if there is one. **/
VOID
SparePlanRemove (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device);

#endif
