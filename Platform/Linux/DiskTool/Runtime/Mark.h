/** @file
  Changes a backing's state and stop stamp on disk, also while the kernel runs it from its copy in memory.

  Docs/Design.md says why a running volume is marked stale. Callers hold StateLock().

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_MARK_H_
#define RUNTIME_MARK_H_

#include "System/Settings.h"

/**
  Makes a backing's superblock on disk say what Wanted says of its state, mode, stamp and UUIDs, durably.
  Everything written to the drive earlier is durable first.

  @param[in] Seen  The superblock as it was read. Nothing is written if the disk no longer agrees with it.
**/
BOOLEAN
MarkWrite (IN CONST BCACHE_MEMBER *Seen, IN CONST BCACHE_MEMBER *Wanted);

/** Sets the state and the stamp alone, and keeps Backing up to date. **/
BOOLEAN
MarkSet (IN OUT BCACHE_MEMBER *Backing, IN BCACHE_STATE State, IN UINT64 Stamp);

/** Marks a backing stale under a new UUID. It must be neither registered nor dirty. **/
BOOLEAN
MarkRelease (IN OUT BCACHE_MEMBER *Backing);

/**
  Makes sure that a running volume whose backing is complete says so on disk, and tells whether it does.

  With a cache, the mark is stale. Without one it is none, as after a detach, so that no start takes a cache back.
**/
BOOLEAN
MarkRunning (IN CONST LIVE_BACKING *Live);

/** Takes the stale mark off a volume that writes back, or is about to, and tells whether the cache now counts. **/
BOOLEAN
MarkWriteback (IN CONST LIVE_BACKING *Live);

#endif
