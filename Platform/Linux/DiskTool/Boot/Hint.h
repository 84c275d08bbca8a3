/** @file
  Notes which ranges a cache holds, before a start gives its contents up. The service fetches them again.

  The index of a cache that is not trusted may be wrong in any way. It says only what is worth reading.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_HINT_H_
#define BOOT_HINT_H_

#include <Library/BcacheLib.h>

/// The record StateRefetch is an array of these, in ascending order: a first sector above a count of sectors.
typedef UINT64 HINT;

#define HINT_COUNT_BITS 16

#define HINT_OFFSET(Hint) (((Hint) >> HINT_COUNT_BITS) * BCACHE_SECTOR_SIZE)
#define HINT_LENGTH(Hint) ((Hint) % (1U << HINT_COUNT_BITS) * BCACHE_SECTOR_SIZE)

/** Writes the backing's record, or as much of it as a few seconds allow. Nothing in the cache can make this fail. **/
VOID
HintSave (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Backing);

#endif
