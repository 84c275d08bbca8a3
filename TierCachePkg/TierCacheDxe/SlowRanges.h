/** @file
  What loaders had to read from the backing, so that the OS can bring it into the cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SLOW_RANGES_H_
#define SLOW_RANGES_H_

#include <IndustryStandard/TierCacheHandOff.h>

/// Ascending, with a gap between neighbours.
typedef struct {
  UINTN Count;
  BOOLEAN Dropped;
  HAND_OFF_RANGE Ranges[HAND_OFF_MAX_RANGES];
} SLOW_RANGES;

/** Adds the bytes from Start up to End. A full list gives up its smallest range. **/
VOID
AddSlowRange (IN OUT SLOW_RANGES *List, IN UINT64 Start, IN UINT64 End);

#endif
