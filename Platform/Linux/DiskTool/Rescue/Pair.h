/** @file
  Opens one or two devices, in either order, as firmware would find them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef PAIR_H_
#define PAIR_H_

#include <Library/VolumeLib.h>

#include "Common/FileDevice.h"

#define PAIR_MEMBERS 2

typedef struct {
  UINTN Count;
  FILE_DEVICE Files[PAIR_MEMBERS];
  BCACHE_MEMBER Members[PAIR_MEMBERS];
  BOOLEAN Guessed[PAIR_MEMBERS]; ///< For salvage, the superblock was believed in spite of its checksum.
  VOLUME Volume;
  CHAR8 Message[VOLUME_MESSAGE_SIZE];
} PAIR;

/**
  Opens the devices and reaches a verdict. Leaves a refusal where there can be none.
  Only success needs PairClose().

  @param[in] Flags  For FileDeviceOpen().
**/
BOOLEAN
PairOpen (OUT PAIR *Pair, IN CHAR8 *CONST *Paths, IN UINTN Count, IN UINT32 Flags, IN VOLUME_CHOICE Choice);

VOID
PairClose (IN OUT PAIR *Pair);

#endif
