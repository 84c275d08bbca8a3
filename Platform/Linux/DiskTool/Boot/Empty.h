/** @file
  Empties a cache that the kernel does not hold. It keeps its UUIDs, its label and its count of starts.

  A power cut at any point leaves the old cache, an empty one, or one that BcacheProbe() calls Emptying.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_EMPTY_H_
#define BOOT_EMPTY_H_

#include <Library/BcacheLib.h>

/** Gives the superblock an inverted checksum. From then on no kernel and no driver opens the cache. **/
BOOLEAN
EmptyBegin (IN OUT BCACHE_MEMBER *Cache);

/** Zeroes the journal, and leaves a cache that has never run. **/
BOOLEAN
EmptyFinish (IN OUT BCACHE_MEMBER *Cache);

#endif
