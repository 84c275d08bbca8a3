/** @file
  The end of a volume that its slow drive no longer holds, because the drive, partition or image has shrunk.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CUT_OFF_H_
#define CUT_OFF_H_

#include <Library/VolumeLib.h>

/// Must stay where it is in memory until it is closed.
typedef struct {
  UINT64 Length;       ///< The least that is missing after the volume's present end; 0 if nothing shows a loss.
  BCACHE_MAP *Map;     ///< Reaches past that end. NULL if the cache has nothing to say.
  BCACHE_MEMBER Uncut; ///< The map's backing.
} CUT_OFF;

/**
  A backing does not record its size. The signs are dirty data past its end, a GPT in it that is larger than it, and a
  partition that ends past its drive.

  @param[in] PartitionSize  The backing's size as its drive's partition table gives it, or less.
**/
VOID
CutOffMeasure (OUT CUT_OFF *CutOff, IN VOLUME *Volume, IN UINT64 PartitionSize);

VOID
CutOffClose (IN OUT CUT_OFF *CutOff);

#endif
