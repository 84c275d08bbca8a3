/** @file
  Plans a GPT with an ESP for the driver, and the rest of the drive for the cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CARVE_H_
#define CARVE_H_

#include "Common/Plan.h"

/// Starts zeroed.
typedef struct {
  //
  // From the caller.
  //
  BCACHE_HOST *Host;
  BCACHE_DEVICE *Drive;
  BCACHE_DEVICE *Esp; ///< The file system to put into the first partition.
  BOOLEAN EspOnly;    ///< For a rescue stick.
  BOOLEAN Wipe;
  //
  // From CarvePlan().
  //
  PLAN Plan;
  BOOLEAN Blank;
  UINT64 EspEnd;
  UINT64 CacheStart;
  UINT64 CacheEnd;
} CARVING;

/** Makes every check, and fills Carving->Plan or leaves a refusal. Writes nothing. Always needs PlanFree(). **/
BOOLEAN
CarvePlan (IN OUT CARVING *Carving);

#endif
