/** @file
  Reads and verifies the bcache format, and does I/O through it.

  Freestanding: devices and memory are injected, and everything on a disk is untrusted.
  Offsets and lengths are in bytes, and multiples of 512. Nothing here is re-entrant.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BCACHE_LIB_H_
#define BCACHE_LIB_H_

#include <IndustryStandard/Bcache.h>

//
// Limits. Past them comes BcachePastLimit.
//
#define BCACHE_LIMIT_BUCKETS         (1U << 26)
#define BCACHE_LIMIT_BUCKET_SECTORS  (1U << 20)
#define BCACHE_LIMIT_TREE_LEVELS     8
#define BCACHE_LIMIT_JOURNAL_ENTRIES 65536
#define BCACHE_LIMIT_MEMORY          SIZE_1GB

typedef enum {
  BcacheOk,
  BcacheNotBcache,
  BcacheUnknownVersion,
  BcacheUnknownFeature,
  BcachePastLimit,
  BcacheOutOfMemory,
  BcacheReadFailed,
  BcacheWriteFailed,
  BcacheBadRequest,
  BcacheNotAllowed,
  BcacheBadSuperblock,
  BcacheBadBlockSize,
  BcacheTruncated,
  BcacheCacheAbsent,
  BcacheNeverRun,
  BcacheNotListed,
  BcacheNoJournal,
  BcacheJournalHole,
  BcacheBadJournal,
  BcacheBadGenerations,
  BcacheBadUuidTable,
  BcacheBadNode,
  BcacheBadTree,
  BcacheDirtyPastEnd,
  BcacheDuplicate,
  BcacheMovedOn,
  //
  // Doubts: the cache verifies, but Linux might see it otherwise.
  //
  BcacheBrokenRing,
  BcacheDiscardedJournal,
  BcacheExtentInMetadata,
  BcacheObsoleteLayout,
  BcacheStatusCount
} BCACHE_STATUS;

typedef struct BCACHE_DEVICE BCACHE_DEVICE;

/// A block device. Requests lie inside it and are whole blocks. Callbacks return TRUE on success.
struct BCACHE_DEVICE {
  CONST CHAR8 *Name; ///< For messages; plain text.
  UINT64 Size;
  UINT32 BlockSize;
  BOOLEAN ReadOnly;
  BOOLEAN (*Read) (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer);
  BOOLEAN (*Write) (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, CONST VOID *Buffer);
  BOOLEAN (*Flush) (BCACHE_DEVICE *This);
};

typedef enum {
  BcacheTaskJournal,
  BcacheTaskGenerations,
  BcacheTaskTree,
  BcacheTaskWriteBack
} BCACHE_TASK;

typedef struct BCACHE_HOST BCACHE_HOST;

/// What the library needs from the program that it is linked into.
struct BCACHE_HOST {
  /// Returns memory aligned to 8 bytes, or NULL.
  VOID *(*Allocate) (BCACHE_HOST *This, UINTN Size);
  VOID (*Free) (BCACHE_HOST *This, VOID *Memory);
  /// Fills BCACHE_UUID_SIZE bytes with values that no other call, here or elsewhere, is likely to give.
  VOID (*Random) (BCACHE_HOST *This, UINT8 *Bytes);
  /// Optional. Called at least once for every few MiB of I/O during long work. Done <= Total.
  VOID (*Progress) (BCACHE_HOST *This, BCACHE_TASK Task, UINT64 Done, UINT64 Total);
};

typedef enum {
  BcacheRoleUnknown,
  BcacheRoleCache,
  BcacheRoleBacking
} BCACHE_ROLE;

typedef enum {
  BcacheStateNone,
  BcacheStateClean,
  BcacheStateDirty,
  BcacheStateStale
} BCACHE_STATE;

typedef enum {
  BcacheModeWritethrough,
  BcacheModeWriteback,
  BcacheModeWritearound,
  BcacheModeNone
} BCACHE_MODE;

/// A device and its decoded superblock.
typedef struct {
  BCACHE_DEVICE *Device;
  BCACHE_STATUS Status; ///< Unless BcacheOk, only the role, version, UUIDs and label are set, and unverified.
  BOOLEAN Plausible;    ///< Only the checksum is wrong. All fields are set, as a guess for salvage.
  BCACHE_ROLE Role;
  UINT64 Version;
  UINT8 DeviceUuid[BCACHE_UUID_SIZE];
  UINT8 SetUuid[BCACHE_UUID_SIZE];
  UINT8 Label[BCACHE_LABEL_SIZE]; ///< Untrusted, and not always terminated.
  UINT32 BlockSize;
  UINT64 Sequence; ///< A cache's count of starts, or a backing's stop stamp.
  //
  // A backing.
  //
  BCACHE_STATE State;
  BCACHE_MODE Mode;
  UINT64 DataOffset;
  UINT64 VolumeSize; ///< Rounded down to BlockSize.
  //
  // A cache.
  //
  BOOLEAN Initialised;
  BOOLEAN Emptying; ///< Linux was cut off while it emptied the cache. It is Plausible, and holds nothing.
  BOOLEAN Discard;
  BOOLEAN ObsoleteLayout;
  UINT32 BucketSectors;
  UINT32 BucketCount;
  UINT32 FirstBucket;
  UINT32 JournalBucketCount;
  UINT32 DeviceIndex;
} BCACHE_MEMBER;

typedef struct {
  UINT64 JournalSequence; ///< Of the head entry.
  UINT64 JournalEntries;  ///< Live ones.
  UINT64 JournalKeys;     ///< In the live entries, of every inode.
  UINT64 Nodes;
  UINT64 LeafKeys;
  UINT64 StalePointers; ///< Those already stale when they were met.
  UINT64 DirtyBytes;    ///< Of this backing.
  UINT64 BytesRead;
  UINT64 Requests;
  UINT64 PeakMemory;
  UINT32 TreeLevels; ///< 1 where the root is a leaf.
  UINT32 Inode;
  BOOLEAN JournalWrapped; ///< The ring has gone round at least once.
  BCACHE_STATUS Doubt;    ///< BcacheOk, or why Linux might see the cache otherwise.
} BCACHE_FIGURES;

/// Where each sector of one backing's volume lives.
typedef struct BCACHE_MAP BCACHE_MAP;

/// Go on past damage where possible, and mark what it leaves uncertain. The map refuses writes.
#define BCACHE_OPEN_SALVAGE 0x1U

typedef enum {
  BcachePlaceBacking,
  BcachePlaceClean,
  BcachePlaceDirty
} BCACHE_PLACE;

typedef struct {
  UINT64 Length;
  UINT64 CacheOffset; ///< Unless the place is the backing.
  BCACHE_PLACE Place;
  BOOLEAN Uncertain; ///< A guess, which only a salvage map lets BcacheRead() return.
} BCACHE_EXTENT;

/** Returns a stable name for programs, such as "journal-hole". **/
CONST CHAR8 *
BcacheStatusName (IN BCACHE_STATUS Status);

/** Returns a phrase for people, to follow a drive's name: "has a hole in its journal". **/
CONST CHAR8 *
BcacheStatusText (IN BCACHE_STATUS Status);

/** Returns the word that Linux uses for a state, but "none" for its "no cache". **/
CONST CHAR8 *
BcacheStateName (IN BCACHE_STATE State);

/** Returns the word that Linux uses for a mode. **/
CONST CHAR8 *
BcacheModeName (IN BCACHE_MODE Mode);

/**
  Reads and checks a device's superblock, with one request of 4 KiB.

  @return  Member->Status.
**/
BCACHE_STATUS
BcacheProbe (IN BCACHE_DEVICE *Device, OUT BCACHE_MEMBER *Member);

/** Tells whether a probe found a bcache superblock, sound or not. **/
STATIC inline BOOLEAN
BcacheIsMember (IN BCACHE_STATUS Probed)
{
  return (Probed != BcacheNotBcache) && (Probed != BcacheReadFailed);
}

/**
  Tells whether a probed device is really one leg of an md array with metadata 0.90 or 1.0. Its bcache
  superblock then belongs to the array, and a write to this device alone would make the legs differ.

  A member costs two reads of 4 KiB near its end, and any other device none. A device whose end cannot
  be read is no leg, since md could not use it either.
**/
BOOLEAN
BcacheIsMirrorLeg (IN CONST BCACHE_MEMBER *Member);

/** Tells a cache that may be sound but is beyond us from one that is damaged. Only the second may be left behind. **/
STATIC inline BOOLEAN
BcacheIsBeyondUs (IN BCACHE_STATUS Status)
{
  return (Status == BcacheUnknownVersion) || (Status == BcacheUnknownFeature) || (Status == BcachePastLimit) ||
         (Status == BcacheOutOfMemory);
}

/** Sets a superblock's checksum. Its journal bucket count is at most BCACHE_JOURNAL_BUCKETS. **/
VOID
BcacheSealSuperblock (IN OUT BCACHE_DISK_SUPERBLOCK *Superblock);

/** Tells whether a backing's cache may hold the only copy of some data. Otherwise the backing is complete. **/
STATIC inline BOOLEAN
BcacheNeedsCache (IN CONST BCACHE_MEMBER *Backing)
{
  return (Backing->State == BcacheStateDirty) ||
         ((Backing->State == BcacheStateClean) && (Backing->Mode == BcacheModeWriteback));
}

/** Tells whether BcacheReleaseBacking() could have made one device UUID from the other. **/
BOOLEAN
BcacheUuidsAreRelated (IN CONST UINT8 *One, IN CONST UINT8 *Other);

/// Returns FALSE to end the listing.
typedef BOOLEAN (*BCACHE_SLOT_VISITOR) (VOID *Context, CONST BCACHE_UUID_SLOT *Slot);

/** Visits each volume that a cache serves, oldest first. It reads only the journal's head and the UUID table. **/
BCACHE_STATUS
BcacheListSlots (IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, IN BCACHE_SLOT_VISITOR Visit, IN VOID *Context);

/**
  Makes sure that the cache's contents are never used for this backing again. It sets the state
  and a new device UUID, in one block, and flushes. BcacheStateNone also clears the set UUID.

  @param[in] State  BcacheStateStale or BcacheStateNone.
**/
BCACHE_STATUS
BcacheReleaseBacking (IN BCACHE_HOST *Host, IN OUT BCACHE_MEMBER *Backing, IN BCACHE_STATE State);

/**
  Replays the journal and verifies the whole btree. Writes nothing.

  The host and both members must outlive the map. The backing's state is not consulted:
  VolumeLib decides whether the cache is to be used.

  @param[out] Figures  Filled as far as the work got, also on failure.
**/
BCACHE_STATUS
BcacheOpenMap (
  IN BCACHE_HOST *Host,
  IN CONST BCACHE_MEMBER *Cache,
  IN CONST BCACHE_MEMBER *Backing,
  IN UINT32 Flags,
  OUT BCACHE_FIGURES *Figures,
  OUT BCACHE_MAP **Map);

/** Frees a map, or ignores NULL. Nothing is ever left to flush. **/
VOID
BcacheCloseMap (IN BCACHE_MAP *Map OPTIONAL);

/** Finds the longest extent that starts at a volume offset, up to Length, with neighbours merged. **/
BCACHE_STATUS
BcacheLookup (IN BCACHE_MAP *Map, IN UINT64 Offset, IN UINT64 Length, OUT BCACHE_EXTENT *Extent);

/** Reads from the volume. Clean data that the cache fails to give comes from the backing; dirty data never does. **/
BCACHE_STATUS
BcacheRead (IN BCACHE_MAP *Map, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer);

/** Writes to the backing, then over each cached copy. Both are durable on success. Changes no metadata. **/
BCACHE_STATUS
BcacheWrite (IN BCACHE_MAP *Map, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Buffer);

/**
  Copies to the backing, in disk order, every cached extent that is dirty or differs from it,
  and flushes. Stops at dirty data that cannot be read. Safe to cut off and repeat.
**/
BCACHE_STATUS
BcacheWriteBack (IN BCACHE_MAP *Map);

/**
  Finishes the writes that were on their way to both members when the power failed. The journal can call such data
  clean before the backing has it, and eviction would then lose it. Flushes, and is safe to cut off and repeat.
**/
BCACHE_STATUS
BcacheFinishJournalledWrites (IN BCACHE_MAP *Map);

#endif
