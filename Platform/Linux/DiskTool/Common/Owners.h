/** @file
  Finds out which volumes a cache serves, before anybody empties or erases it.

  A backing gets a new UUID when it runs without its cache, so the cache may list it under earlier ones too.
  Such a slot may also belong to a clone that is still in use.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef OWNERS_H_
#define OWNERS_H_

#include <Library/BcacheLib.h>

/// Starts the random label that both members of a new pair get.
#define LABEL_PREFIX "tiercache-"

typedef enum {
  OwnersOnlyThese,
  OwnersOthersToo,
  OwnersUnsure ///< The list cannot be read, or an earlier UUID has data that its backing lacks.
} CACHE_OWNERS;

/** Tells whether a member has a label that TierCache gave it, which only its partner and its clones share. **/
BOOLEAN
OwnersHasOurLabel (IN CONST BCACHE_MEMBER *Member);

/** Tells whether a cache holds anything that a volume other than these may need. **/
CACHE_OWNERS
OwnersOfCache (
  IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *CONST *Backings, IN UINTN Count);

/** Finds the UUID under which a cache last served a backing. Returns FALSE if it lists none. **/
BOOLEAN
OwnersLastUuid (IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Backing, OUT UINT8 *Uuid);

/** Tells whether a slot is a backing's, under its present UUID or an earlier one. **/
BOOLEAN
OwnersIsSlotOf (IN CONST BCACHE_MEMBER *Backing, IN CONST BCACHE_UUID_SLOT *Slot);

/** Tells whether the backing already has every byte that the map calls dirty, or every byte that it calls clean. **/
BOOLEAN
OwnersBackingMatches (IN BCACHE_MAP *Map, IN CONST BCACHE_MEMBER *Backing, IN BCACHE_PLACE Place);

#endif
