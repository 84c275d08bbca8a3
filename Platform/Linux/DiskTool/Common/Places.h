/** @file
  The one way to find members in a drive or image that the user has named: the whole of it, or its partitions.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef PLACES_H_
#define PLACES_H_

#include "Common/Device.h"

#define PLACES_LIMIT 64

typedef struct {
  UINT32 Partition;     ///< Its number; 0 for the whole drive.
  BOOLEAN IsReserved;   ///< The cache partition of a drive that `carve` divided. It is listed even without a member.
  UINT64 FullSize;      ///< As its table gives it. More than the window's size if the drive is cut short.
  WINDOW Window;        ///< Has the offset and the size.
  BCACHE_MEMBER Member; ///< Sound or not. Its device is the window.
} PLACE;

/// Must stay where it is in memory, and is of use while the drive is open.
typedef struct {
  UINTN Count;
  PLACE List[PLACES_LIMIT];
} PLACES;

/**
  Lists what has a bcache superblock: first the whole drive, then its GPT or MBR partitions.
  What cannot be read may be a member, and is listed as BcacheReadFailed. Leaves a refusal past the limit.
**/
BOOLEAN
PlacesFind (IN BCACHE_DEVICE *Drive, OUT PLACES *Places);

/** Returns the reserved cache partition, or NULL. **/
CONST PLACE *
PlacesReserved (IN CONST PLACES *Places);

#endif
