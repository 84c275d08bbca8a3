/** @file
  bcache's on-disk structures. Docs/Format.md explains them.

  All integers are little-endian and naturally aligned. Each checksum covers its
  structure from byte 8 to the end.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BCACHE_H_
#define BCACHE_H_

#include <Base.h>

#define BCACHE_SECTOR_SIZE 512U
#define BCACHE_UUID_SIZE   16
#define BCACHE_LABEL_SIZE  32

//
// Superblock
//
#define BCACHE_SUPERBLOCK_OFFSET 4096U
#define BCACHE_SUPERBLOCK_SIZE   4096U
#define BCACHE_SUPERBLOCK_SECTOR 8
#define BCACHE_MIN_DATA_OFFSET   16
#define BCACHE_JOURNAL_BUCKETS   256

#define BCACHE_MAGIC                                                                                                   \
  {                                                                                                                    \
    0xc6, 0x85, 0x73, 0xf6, 0x4e, 0x1a, 0x45, 0xca, 0x82, 0x65, 0xf5, 0x7f, 0x48, 0xba, 0x6d, 0x81                     \
  }

#define BCACHE_VERSION_CACHE_ORIGINAL   0
#define BCACHE_VERSION_BACKING_ORIGINAL 1
#define BCACHE_VERSION_CACHE            3
#define BCACHE_VERSION_BACKING          4
#define BCACHE_VERSION_CACHE_FEATURES   5
#define BCACHE_VERSION_BACKING_FEATURES 6

#define BCACHE_FLAG_INITIALISED 0x1ULL
#define BCACHE_FLAG_DISCARD     0x2ULL
#define BCACHE_FLAG_MODE_MASK   0xFULL
#define BCACHE_FLAG_STATE_SHIFT 61
#define BCACHE_FLAG_STATE_MASK  (0x3ULL << BCACHE_FLAG_STATE_SHIFT)

// Linux counts a cache's starts in Sequence, and only copies a backing's. TierCache keeps its stop stamp there:
// the cache's count at the last orderly stop, or one of these.
#define BCACHE_STAMP_NONE    0
#define BCACHE_STAMP_RUNNING MAX_UINT64

#define BCACHE_FEATURE_OBSOLETE_BUCKET 0x1ULL
#define BCACHE_FEATURE_LOG_BUCKET      0x2ULL

typedef struct {
  UINT64 Checksum;
  UINT64 OwnSector;
  UINT64 Version;
  UINT8 Magic[16];
  UINT8 DeviceUuid[BCACHE_UUID_SIZE];
  UINT8 SetUuid[BCACHE_UUID_SIZE];
  UINT8 Label[BCACHE_LABEL_SIZE];
  UINT64 Flags;
  UINT64 Sequence;
  UINT64 CompatibleFeatures;
  UINT64 IncompatibleFeatures;
  UINT64 ReadOnlyFeatures;
  UINT64 Reserved1[5];
  UINT64 BucketCountOrDataOffset;
  UINT16 BlockSectors;
  UINT16 BucketSectors;
  UINT16 DevicesInSet;
  UINT16 DeviceIndex;
  UINT32 LastMount;
  UINT16 FirstBucket;
  UINT16 JournalBucketCount;
  UINT64 JournalBuckets[BCACHE_JOURNAL_BUCKETS];
  UINT16 ObsoleteBucketSectorsHigh;
  UINT8 Reserved2[1838];
} BCACHE_DISK_SUPERBLOCK;

STATIC_ASSERT (OFFSET_OF (BCACHE_DISK_SUPERBLOCK, JournalBuckets) == 208, "superblock layout");
STATIC_ASSERT (sizeof (BCACHE_DISK_SUPERBLOCK) == BCACHE_SUPERBLOCK_SIZE, "superblock size");

//
// Keys: a header word, the end sector, then up to seven pointers.
//
#define BCACHE_MAX_INODE   0xFFFFFU
#define BCACHE_MAX_DEVICES 8

#define BCACHE_KEY_INODE(Key)    ((UINT32)((Key)[0] & BCACHE_MAX_INODE))
#define BCACHE_KEY_SECTORS(Key)  ((UINT32)(((Key)[0] >> 20) & 0xFFFF))
#define BCACHE_KEY_DIRTY(Key)    ((((Key)[0] >> 36) & 1) != 0)
#define BCACHE_KEY_POINTERS(Key) ((UINT32)(((Key)[0] >> 60) & 7))
#define BCACHE_KEY_END(Key)      ((Key)[1])
#define BCACHE_KEY_POINTER(Key)  ((Key)[2])
#define BCACHE_KEY_WORDS(Key)    (2 + BCACHE_KEY_POINTERS (Key))

#define BCACHE_POINTER_SECTOR_SHIFT        8
#define BCACHE_POINTER_GENERATION(Pointer) ((UINT8)(Pointer))
#define BCACHE_POINTER_SECTOR(Pointer)     (((Pointer) >> BCACHE_POINTER_SECTOR_SHIFT) & ((1ULL << 43) - 1))
#define BCACHE_POINTER_DEVICE(Pointer)     ((UINT32)(((Pointer) >> 51) & 0xFFF))

//
// Journal
//
#define BCACHE_JOURNAL_MAGIC     0x245235C1A3625032ULL
#define BCACHE_JOURNAL_VERSION   1
#define BCACHE_JOURNAL_MAX_ENTRY SIZE_32KB
#define BCACHE_PADDED_KEY_WORDS  8

typedef struct {
  UINT64 Checksum;
  UINT64 Magic;
  UINT64 Sequence;
  UINT32 Version;
  UINT32 KeyWords;
  UINT64 OldestSequence;
  UINT64 UuidTableKey[BCACHE_PADDED_KEY_WORDS];
  UINT64 RootKey[BCACHE_PADDED_KEY_WORDS];
  UINT16 RootLevel;
  UINT16 Reserved[3];
  UINT64 FirstGenerationBucket[BCACHE_MAX_DEVICES];
} BCACHE_JOURNAL_ENTRY;

STATIC_ASSERT (sizeof (BCACHE_JOURNAL_ENTRY) == 240, "journal entry layout");

//
// Generation buckets: the header, then a priority (two bytes) and a generation for each bucket.
//
#define BCACHE_GENERATION_MAGIC       0x6750E15F87337F91ULL
#define BCACHE_GENERATION_RECORD_SIZE 3
#define BCACHE_MAX_METADATA_BUCKET    SIZE_4MB

typedef struct {
  UINT64 Checksum;
  UINT64 Magic;
  UINT64 Sequence;
  UINT32 Version;
  UINT32 Reserved;
  UINT64 NextBucket;
} BCACHE_GENERATION_LINK;

//
// UUID table
//
typedef struct {
  UINT8 DeviceUuid[BCACHE_UUID_SIZE];
  UINT8 Label[BCACHE_LABEL_SIZE];
  UINT32 FirstRegistered;
  UINT32 LastRegistered;
  UINT32 Retired; ///< A time, like the two above; 0 while the slot is in use.
  UINT32 Flags;
  UINT8 Reserved[64];
} BCACHE_UUID_SLOT;

#define BCACHE_SLOT_FLASH_ONLY 0x1U

//
// Btree nodes hold sets of keys back to back.
//
#define BCACHE_SET_MAGIC          0x90135C78B99E07F5ULL
#define BCACHE_SET_VERSION_SEEDED 1

typedef struct {
  UINT64 Checksum;
  UINT64 Magic;
  UINT64 NodeIdentity;
  UINT32 Version;
  UINT32 KeyWords;
} BCACHE_KEY_SET;

#endif
