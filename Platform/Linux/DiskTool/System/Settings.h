/** @file
  bcache's attributes in sysfs. Nothing else in TierCache writes them, but for the owner's tuning rule.

  A member is given by its kernel name. Through a backing, its cache set's attributes are below "cache/".

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_SETTINGS_H_
#define SYSTEM_SETTINGS_H_

#include "System/System.h"

#include <Library/BcacheLib.h>

#define SETTING_CUTOFF "sequential_cutoff"

/// The kernel's own cutoff. One of a single byte makes every request pass the cache by, and 0 none.
#define CUTOFF_USUAL      "4194304"
#define CUTOFF_EVERYTHING "1"
#define CUTOFF_NOTHING    "0"

/// What the kernel has in memory of a registered backing. The superblock on disk may differ.
typedef struct {
  WORD Name;
  WORD Uuid;
  WORD Volume; ///< Empty while the backing waits for its cache.
  WORD Cache;  ///< Empty unless one is attached.
  CHAR8 Label[BCACHE_LABEL_SIZE + 2];
  BCACHE_STATE State;
  BCACHE_MODE Mode;
} LIVE_BACKING;

/// Free Items with free().
typedef struct {
  LIVE_BACKING *Items;
  UINTN Count;
} LIVE_BACKINGS;

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument names a new variable.
#define FOR_EACH_BACKING(Live, List)                                                                                   \
  for (LIVE_BACKING *Live = (List).Items; (Live) < (List).Items + (List).Count; (Live)++)
// NOLINTEND(bugprone-macro-parentheses)

WORD
SettingRead (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute);

BOOLEAN
SettingIs (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute, IN CONST CHAR8 *Value);

/** Returns a size that bcache prints rounded, such as "1.5M", in bytes. **/
UINT64
SettingAmount (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute);

/** Sets errno on failure. **/
BOOLEAN
SettingWrite (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute, IN CONST CHAR8 *Value);

/** Writes a number unless it is there already, because the service runs the guard after writes to some attributes. **/
BOOLEAN
SettingEnsure (IN CONST CHAR8 *Member, IN CONST CHAR8 *Attribute, IN CONST CHAR8 *Number);

/** Makes the kernel write a backing's superblock from its memory, by setting the label to what it is. **/
BOOLEAN
SettingRewriteSuperblock (IN CONST LIVE_BACKING *Live);

/** Describes a backing, given by its own name or its volume's. Returns FALSE unless the kernel holds one. **/
BOOLEAN
LiveBackingRead (IN CONST CHAR8 *Name, OUT LIVE_BACKING *Live);

LIVE_BACKINGS LiveBackingList (VOID);

STATIC inline BOOLEAN
LiveIsRunning (IN CONST LIVE_BACKING *Live)
{
  return Live->Volume.Text[0] != '\0';
}

STATIC inline BOOLEAN
LiveIsAttached (IN CONST LIVE_BACKING *Live)
{
  return Live->Cache.Text[0] != '\0';
}

/** Tells whether the kernel still counts on a cache, which LiveIsAttached() denies once its drive has vanished. **/
BOOLEAN
LiveIsLinked (IN CONST CHAR8 *Backing);

/** Tells whether the cache may hold, or may at any moment get, the only copy of some data. **/
STATIC inline BOOLEAN
LiveWritesBack (IN CONST LIVE_BACKING *Live)
{
  return (Live->Mode == BcacheModeWriteback) || (Live->State == BcacheStateDirty);
}

/** Returns how many requests a volume's cache has failed since it was registered. The kernel counts modulo 4096. **/
UINTN
CacheErrors (IN CONST CHAR8 *Backing);

/** Returns how many requests a backing has failed. The kernel adds each read of dirty data that the cache failed. **/
UINT64
BackingErrors (IN CONST CHAR8 *Backing);

#endif
