/** @file
  Opens one or two drives, in either order, and finds the volume on them as firmware would.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef PAIR_H_
#define PAIR_H_

#include <Library/VolumeLib.h>

#include "Common/FileDevice.h"
#include "Common/Places.h"
#include "Rescue/CutOff.h"

#define PAIR_DRIVES  2
#define PAIR_MEMBERS (PAIR_DRIVES * PLACES_LIMIT)

/// A member, or a whole drive that holds none.
typedef struct {
  BCACHE_MEMBER Member;
  WINDOW Window;
  CONST CHAR8 *Path; ///< Of its drive, as it was given.
  UINT32 Partition;  ///< 0 for the whole drive.
  UINT64 FullSize;   ///< As its partition table gives it.
  BOOLEAN Guessed;   ///< For salvage, the superblock was believed in spite of its checksum.
  CHAR8 Name[PATH_MAX + 32];
} PAIR_MEMBER;

typedef struct {
  UINTN DriveCount;
  FILE_DEVICE Drives[PAIR_DRIVES];
  UINTN Count;
  PAIR_MEMBER Members[PAIR_MEMBERS];
  VOLUME Volume;
  CUT_OFF CutOff;
  BOOLEAN Overwritten;   ///< The backing has lost its superblock, and Volume is a reconstruction.
  BOOLEAN CacheAnswered; ///< For such a backing, its cache could be asked for newer data.
} PAIR;

/** Opens the drives and reaches a verdict. Returns NULL, with a refusal, where there can be none. **/
PAIR *
PairOpen (IN CHAR8 *CONST *Paths, IN UINTN Count, IN VOLUME_CHOICE Choice);

/** Closes the drives, and frees the pair. **/
VOID
PairClose (IN PAIR *Pair);

#endif
