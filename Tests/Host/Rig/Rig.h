/** @file
  A machine with two emulated drives, and a sector-by-sector model of what its volume holds.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RIG_H_
#define RIG_H_

#include <Library/VolumeLib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../Generator/Recipe.h"
#include "Check.h"
#include "Drive.h"

/// Larger volumes are not modelled.
#define MODEL_LIMIT (64 * SIZE_1MB)

typedef struct {
  UINT64 CacheSector;
  BCACHE_PLACE Place;
} HOME;

typedef struct RIG RIG;

struct RIG {
  BCACHE_HOST Host;
  DRIVE Cache;
  DRIVE Backing;
  POWER Power;
  CONST RIG *Original; ///< Of a clone, which borrows the image and the model.
  IMAGE Image;
  UINT64 Size; ///< Of the volume.
  HOME *Homes;

  BCACHE_MEMBER CacheMember;
  BCACHE_MEMBER BackingMember;
  VOLUME Volume;
  BOOLEAN WithoutCache;
  VOLUME_CHOICE Choice;

  UINT64 Random;
  UINT64 Allocations;
  UINT64 Outstanding;
  UINT64 FailAllocation;
  UINT64 LargestAllocation;
  UINT64 BytesAtProgress;
  UINT64 LongestSilence; ///< The most bytes of I/O between two progress reports.
  UINT64 LastDone;
  UINT64 LastTotal;
};

/** Returns a small pair with two leaves or more, later sets, a journal, and clean, dirty and uncached data. **/
RECIPE
SmallRecipe (VOID);

/** Generates a pair. Each drive's sector is as large as its bcache block, where the data offset allows. **/
RIG *
RigGenerate (IN CONST RECIPE *Recipe);

/** Starts a pair with only its superblocks, for a test that writes the rest with the builder. **/
RIG *
RigBegin (IN CONST GEOMETRY *Geometry);

/** Returns a copy with a closed volume. The original must outlive it, unchanged. **/
RIG *
RigClone (IN CONST RIG *Original);

/** Closes the volume, checks that nothing leaked, and frees the rig. **/
VOID
RigFree (IN RIG *Rig);

/** Probes the drives and opens the volume anew, as a boot does. Checks that this writes nothing. **/
VOLUME_VERDICT
RigBoot (IN OUT RIG *Rig);

/** Returns the drive that a part is on. **/
DRIVE *
RigDriveOf (IN RIG *Rig, IN CONST PART *Part);

/** Sets the checksum of a part as it now is on the drive. **/
VOID
RigReseal (IN OUT RIG *Rig, IN CONST PART *Part);

/** Stores a number at an offset in the Index-th part of a kind, and repairs the checksum. **/
VOID
RigEdit (IN OUT RIG *Rig, IN PART_KIND Kind, IN INTN Index, IN UINTN Offset, IN UINTN Size, IN UINT64 Value);

/** Overwrites a part with zeros. **/
VOID
RigErase (IN OUT RIG *Rig, IN PART_KIND Kind, IN INTN Index);

/** Flips a bit in a part's last byte, and leaves the checksum wrong. **/
VOID
RigCorrupt (IN OUT RIG *Rig, IN PART_KIND Kind, IN INTN Index);

/** Returns what the model says that the volume holds now. The caller frees it. **/
UINT8 *
RigContents (IN CONST RIG *Rig);

/** Returns what the backing alone holds. The caller frees it. **/
UINT8 *
RigBackingContents (IN CONST RIG *Rig);

/** Checks that the library reads the whole volume as Expected or, where that is NULL, as the model says. **/
VOID
RigCheckReads (IN OUT RIG *Rig, IN CONST UINT8 *Expected OPTIONAL);

/** Returns the offset of the first block that the model puts in a place. **/
UINT64
RigFind (IN CONST RIG *Rig, IN BCACHE_PLACE Place);

/** Checks that a clone's metadata on the cache is its original's, byte for byte. **/
VOID
RigCheckMetadataUnchanged (IN CONST RIG *Rig);

#endif
