/** @file
  Registers a cache and its backings, in the order that keeps a power cut harmless at every moment.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_START_H_
#define BOOT_START_H_

#include "Boot/Trust.h"

/**
  Starts backings with their cache, and then runs the guard. Whether each one runs shows in sysfs.
  The caller holds StateLock().

  @param[in] Cache  Without one, a clean or dirty backing waits for it, and any other runs uncached.
**/
VOID
StartVolumes (IN OUT BCACHE_MEMBER *Cache OPTIONAL, IN OUT START *Starts, IN UINTN Count);

/** Gives a running, uncached volume a cache that was just formatted. The caller holds StateLock(). Leaves a refusal. **/
BOOLEAN
StartWithNewCache (IN CONST BCACHE_MEMBER *Cache, IN BCACHE_MEMBER *Backing);

#endif
