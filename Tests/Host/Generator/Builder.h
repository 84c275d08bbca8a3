/** @file
  Writes bcache structures one at a time, right or wrong, as a test asks.

  It shares no code, structure layout or constant with the library that it tests.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BUILDER_H_
#define BUILDER_H_

#include <Base.h>

#define SECTOR      512ULL
#define LAST_INODE  0xFFFFFU
#define LAST_SECTOR (MAX_UINT64 >> 1)
#define PLACEHOLDER (4095ULL << 51)

typedef struct STORE STORE;

/// Where an image's bytes go.
struct STORE {
  VOID (*Put) (STORE *This, UINT64 Offset, UINTN Length, CONST VOID *Bytes);
};

/// On disk, the pointer is repeated as often as the header says.
typedef struct {
  UINT64 Header;
  UINT64 End;
  UINT64 Pointer;
} KEY;

/// Every field is a UINT64, so that one table can set them from a command line.
typedef struct {
  UINT64 Seed;
  UINT64 CacheSize;
  UINT64 BackingSize;
  UINT64 CacheBlock;
  UINT64 BackingBlock;
  UINT64 BucketSize;
  UINT64 DataOffset; ///< In sectors.
  UINT64 JournalBuckets;
  UINT64 Inode;
  UINT64 State;
  UINT64 Mode;
  UINT64 Discard;
  UINT64 LogBuckets;   ///< Version 5, with the bucket size as a logarithm.
  UINT64 UnseededSets; ///< Sets of version 0.
} GEOMETRY;

typedef enum {
  PartCacheSuperblock,
  PartBackingSuperblock,
  PartEntry,
  PartGenerations,
  PartUuidTable,
  PartLeafSet,
  PartInnerSet,
  PartFreedSet,
  PartKindCount
} PART_KIND;

/// A structure that was written, so that a test can find and damage it.
typedef struct {
  PART_KIND Kind;
  UINT64 Offset;
  UINTN Length;        ///< Without padding.
  UINT64 ChecksumSeed; ///< Of a set.
} PART;

typedef struct {
  KEY Key;
  PART_KIND Kind;
  UINT64 Identity;
  UINT64 Used;
} NODE;

typedef struct {
  GEOMETRY Geometry;
  STORE *Cache;
  STORE *Backing;
  UINT64 Random;
  UINT8 SetUuid[16];
  UINT8 BackingUuid[16];
  UINT64 BucketCount;
  UINT64 FirstBucket;
  UINT64 MetadataSize;
  UINT64 NodeSize;
  UINT8 *Generation; ///< The truth, by bucket.
  UINT8 *Recorded;   ///< What the generation buckets will say.
  UINT64 UuidBucket;
  UINT64 GenerationBucket; ///< The first of a run.
  UINT64 FirstDataBucket;
  UINT64 NextDataSector; ///< Data grows upwards,
  UINT64 LastNodeBucket; ///< and nodes downwards.
  //
  // What the next journal entry gets.
  //
  KEY Root;
  UINT64 RootLevel;
  UINT64 Sequence;
  UINT64 OldestSequence;
  UINT64 JournalIndex;
  UINT64 JournalUsed;

  PART *Parts;
  UINTN PartCount;
} IMAGE;

/** Steps a seeded generator. **/
UINT64
NextRandom (IN OUT UINT64 *State);

/** Returns a number below Limit. **/
UINT64
RandomBelow (IN OUT UINT64 *State, IN UINT64 Limit);

/** Fills whole sectors with bytes that depend only on the seed and the place. **/
VOID
FillPattern (IN UINT64 Seed, IN UINT64 Offset, IN UINTN Length, OUT VOID *Bytes);

/** Returns zeroed memory, or ends the program. **/
VOID *
MustAllocate (IN UINTN Size);

/** Stores the low Size bytes of a number. **/
VOID
PutNumber (OUT UINT8 *Bytes, IN UINTN Size, IN UINT64 Value);

/** Loads a number of Size bytes. **/
UINT64
GetNumber (IN CONST UINT8 *Bytes, IN UINTN Size);

/** Continues a CRC-64, a byte at a time. **/
UINT64
PlainCrc (IN UINT64 Crc, IN CONST UINT8 *Bytes, IN UINTN Length);

/** Sets the checksum of the structure at Bytes from its own length field, if it ends within Room. **/
VOID
SealPart (IN CONST PART *Part, IN OUT UINT8 *Bytes, IN UINTN Room);

/** Makes a key with one pointer, or with none where Pointer is 0. Start counts from the backing device's start. **/
KEY
MakeKey (IN UINT64 Inode, IN UINT64 Start, IN UINT64 Sectors, IN BOOLEAN Dirty, IN UINT64 Pointer);

/** Plans a cache and writes both superblocks. Unless HasRun, they are as a formatter leaves them. **/
VOID
ImageBegin (OUT IMAGE *Image, IN CONST GEOMETRY *Geometry, IN STORE *Cache, IN STORE *Backing, IN BOOLEAN HasRun);

/** Writes the UUID table and the generation buckets. **/
VOID
ImageWriteTables (IN OUT IMAGE *Image);

/** Frees the builder's memory. **/
VOID
ImageFree (IN OUT IMAGE *Image);

/** Returns a current pointer to a cache sector. **/
UINT64
ImagePointer (IN CONST IMAGE *Image, IN UINT64 Sector);

/** Returns a pointer to unused data sectors within one bucket. **/
UINT64
ImageAllocateData (IN OUT IMAGE *Image, IN UINT64 Sectors);

/** Takes a bucket for a node whose highest position is (Inode, End). **/
NODE
ImageBeginNode (IN OUT IMAGE *Image, IN PART_KIND Kind, IN UINT64 Inode, IN UINT64 End);

/** Appends a set to a node. **/
VOID
ImageAddSet (IN OUT IMAGE *Image, IN OUT NODE *Node, IN CONST KEY *Keys, IN UINTN Count);

/** Appends a journal entry, in the ring's next bucket if this one is full. **/
VOID
ImageAddEntry (IN OUT IMAGE *Image, IN CONST KEY *Keys, IN UINTN Count);

/** Finds the Index-th part of a kind, counting back from the last where Index is negative; or NULL. **/
CONST PART *
ImagePart (IN CONST IMAGE *Image, IN PART_KIND Kind, IN INTN Index);

#endif
