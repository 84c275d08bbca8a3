/** @file
  Pairs members, decides what may be done with them, and enforces that on all I/O.

  Freestanding, like BcacheLib. Docs/Safety.md has the decision table.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef VOLUME_LIB_H_
#define VOLUME_LIB_H_

#include <Library/BcacheLib.h>

#define VOLUME_MESSAGE_SIZE 448

/// One value for each row of the table. The numbers appear in the hand-off table and never change.
typedef enum {
  VerdictNotClaimed = 0,
  VerdictUnsupported = 1,       ///< No volume: damaged or unknown superblock, duplicate, or past a limit.
  VerdictCacheOnly = 2,         ///< No volume.
  VerdictUncached = 3,          ///< Read-write: the backing is detached or stale.
  VerdictReadOnly = 4,          ///< Through the cache, which Linux might see otherwise.
  VerdictCached = 5,            ///< Read-write through the cache.
  VerdictDirtyWithoutCache = 6, ///< No volume.
  VerdictNeedsConsent = 7,      ///< No volume: clean, but in writeback mode without its cache.
  VerdictDegraded = 8,          ///< Read-write without the cache; the first write marks the backing stale.
  VerdictSalvage = 9,           ///< Read-only best guess, on the user's request.
  VerdictCount
} VOLUME_VERDICT;

typedef enum {
  VolumeChoiceNone,
  VolumeChoiceRunUncached,
  VolumeChoiceSalvage
} VOLUME_CHOICE;

typedef struct {
  BOOLEAN HasBacking;
  BOOLEAN HasCache;
  BOOLEAN Unsupported;
  BOOLEAN CacheUsable; ///< It has run, verifies and lists this backing.
  BOOLEAN CacheDoubtful;
  BCACHE_STATE State;
  BCACHE_MODE Mode;
  VOLUME_CHOICE Choice;
} VOLUME_FACTS;

/// Callers read these fields and never write them.
typedef struct {
  BCACHE_HOST *Host;
  BCACHE_MEMBER *Backing; ///< NULL for a lone cache.
  BCACHE_MEMBER *Cache;   ///< The device with the backing's set UUID, used or not; or NULL.
  BCACHE_MEMBER *Culprit; ///< The member that Cause is about.
  BCACHE_MAP *Map;        ///< NULL unless data comes through the cache.
  VOLUME_VERDICT Verdict;
  BCACHE_STATUS Cause;
  BCACHE_FIGURES Figures;
  BOOLEAN Written; ///< A write was attempted on a member.
  BOOLEAN Renamed; ///< The backing has been given a new UUID, which no cache lists.
} VOLUME;

/** The decision table: the first row that fits decides. **/
VOLUME_VERDICT
VolumeDecide (IN CONST VOLUME_FACTS *Facts);

/** Returns a stable name for programs, such as "needs-consent". **/
CONST CHAR8 *
VolumeVerdictName (IN VOLUME_VERDICT Verdict);

/** Tells whether the verdict gives a disk to read. **/
BOOLEAN
VolumeIsReadable (IN CONST VOLUME *Volume);

/** Tells whether the verdict and the members allow writes. **/
BOOLEAN
VolumeIsWritable (IN CONST VOLUME *Volume);

/** Tells whether Cache is another device than Member, and the cache of Member's set. **/
BOOLEAN
VolumeIsCacheOf (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Member);

/** Tells whether another of Members could be taken for Member. **/
BOOLEAN
VolumeHasClone (IN CONST BCACHE_MEMBER *Member OPTIONAL, IN BCACHE_MEMBER *CONST *Members, IN UINTN Count);

/** Returns the first of Members that is the cache of Member's set, or NULL. **/
BCACHE_MEMBER *
VolumeFindCache (IN CONST BCACHE_MEMBER *Member, IN BCACHE_MEMBER *CONST *Members, IN UINTN Count);

/** Tells whether Member stands for a volume. Every member does, except a cache whose backing is among Members. **/
BOOLEAN
VolumeIsHeadedBy (IN CONST BCACHE_MEMBER *Member, IN BCACHE_MEMBER *CONST *Members, IN UINTN Count);

/** Tells whether a volume opened before Members grew to what it is now must be closed and opened again. **/
BOOLEAN
VolumeIsOutdated (IN CONST VOLUME *Volume, IN BCACHE_MEMBER *CONST *Members, IN UINTN Count);

/**
  Finds Head's partner, verifies the cache if it is to be used, and decides. Writes nothing.
  Always ends in a verdict, and always needs VolumeClose().

  @param[in] Head     One of Members, usually a backing.
  @param[in] Members  Every probed device. They outlive the volume; the array need not.
**/
VOID
VolumeOpen (
  OUT VOLUME *Volume,
  IN BCACHE_HOST *Host,
  IN BCACHE_MEMBER *Head,
  IN BCACHE_MEMBER *CONST *Members,
  IN UINTN Count,
  IN VOLUME_CHOICE Choice);

/** Frees what the volume holds. **/
VOID
VolumeClose (IN OUT VOLUME *Volume);

/** Like BcacheLookup(), for any readable volume. **/
BCACHE_STATUS
VolumeLookup (IN VOLUME *Volume, IN UINT64 Offset, IN UINT64 Length, OUT BCACHE_EXTENT *Extent);

/** Reads whole blocks of Backing->BlockSize. **/
BCACHE_STATUS
VolumeRead (IN VOLUME *Volume, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer);

/** Writes whole blocks, durably. A backing whose cache is not used is first marked stale, under a new UUID. **/
BCACHE_STATUS
VolumeWrite (IN OUT VOLUME *Volume, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Buffer);

/**
  Writes back what only the cache may hold, then sets the backing's state to none. The volume
  stays open, as VerdictUncached. Safe to cut off and repeat.

  @retval BcacheNotAllowed  The volume is not writable.
**/
BCACHE_STATUS
VolumeDetach (IN OUT VOLUME *Volume);

/** Writes the volume's label as plain text, or the start of its UUID where it has none. **/
VOID
VolumeName (IN CONST VOLUME *Volume, OUT CHAR8 *Buffer, IN UINTN Size);

/**
  Writes the volume's line, without "TierCache: " and without a final full stop: its name, then
  the reconstruction's figures, or the drive, the cause and what to do.
**/
VOID
VolumeDescribe (IN CONST VOLUME *Volume, OUT CHAR8 *Buffer, IN UINTN Size);

#endif
