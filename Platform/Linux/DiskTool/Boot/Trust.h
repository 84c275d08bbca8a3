/** @file
  Decides what a start keeps of a cache's contents, and makes the disks say so before the kernel sees them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_TRUST_H_
#define BOOT_TRUST_H_

#include <Library/BcacheLib.h>

typedef enum {
  StartCold,        ///< The backing is complete, and nothing in the cache is trusted.
  StartWarm,        ///< The backing is complete, and the cache is as an orderly stop left it.
  StartReconstruct, ///< The cache may hold the only copy of some data.
  StartFailed       ///< The backing cannot be written.
} START_KIND;

/// One backing that is to start with a cache.
typedef struct {
  BCACHE_MEMBER *Backing;
  BOOLEAN Verified; ///< Firmware has verified the cache for it at this boot, and found nothing dirty.
  //
  // Found out on the way.
  //
  BOOLEAN Running; ///< It already runs, without a cache.
  BOOLEAN Checked; ///< See ATTACHED_CHECKED.
  START_KIND Kind;
} START;

/**
  Sets each start's Kind, marks the cold backings stale, and empties the cache if no volume needs what it holds.

  @param[in] CacheHasRun  The kernel has started the cache once at this boot, for other volumes or for none.
  @return  BcacheOk, or why the cache must be kept from the kernel.
**/
BCACHE_STATUS
TrustSettle (IN OUT BCACHE_MEMBER *Cache, IN BOOLEAN CacheHasRun, IN OUT START *Starts, IN UINTN Count);

#endif
