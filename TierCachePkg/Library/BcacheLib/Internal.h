/** @file
  What the files of BcacheLib share.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BCACHE_INTERNAL_H_
#define BCACHE_INTERNAL_H_

#include <Library/BaseMemoryLib.h>
#include <Library/BcacheLib.h>
#include <Library/Crc64Lib.h>
#include <Library/DebugLib.h>

//
// Firmware is optimised for size. That would leave the helpers that run once a key as calls,
// and would join the loops over keys to their callers, where they run short of registers.
//
#ifdef __GNUC__
#define HOT           STATIC inline __attribute__ ((always_inline))
#define OWN_REGISTERS STATIC __attribute__ ((noinline))
#else
#define HOT           STATIC inline
#define OWN_REGISTERS STATIC
#endif

#define RETURN_IF_FAILED(Call)                                                                                         \
  do {                                                                                                                 \
    BCACHE_STATUS Failure_ = (Call);                                                                                   \
    if (Failure_ != BcacheOk) {                                                                                        \
      return Failure_;                                                                                                 \
    }                                                                                                                  \
  } while (FALSE)

//
// A position is an inode above a sector, so that one comparison orders keys.
//
#define POSITION_SECTOR_BITS    44
#define POSITION_MAX_SECTOR     ((1ULL << POSITION_SECTOR_BITS) - 1)
#define POSITION(Inode, Sector) (((UINT64)(Inode) << POSITION_SECTOR_BITS) | (Sector))

/// The positions from Start up to End. Value is the generation and sector of a pointer, and two flags.
typedef struct {
  UINT64 Start;
  UINT64 End;
  UINT64 Value;
} RUN;

#define RUN_POINTER_MASK ((1ULL << 51) - 1)
#define RUN_MAPPED       (1ULL << 62)
#define RUN_DIRTY        (1ULL << 63)

/// Each layer is over twice as long as the next, so memory runs out long before these do.
#define OVERLAY_MAX_LAYERS 40

/// Layers of ascending, disjoint runs, oldest first. Runs past the last closed layer form the open one.
typedef struct {
  RUN *Runs;
  UINTN Count;
  UINTN Capacity;
  RUN *Spare; ///< Takes the output of a merge.
  UINTN SpareCapacity;
  UINTN Layers;
  UINTN LayerEnd[OVERLAY_MAX_LAYERS];
} OVERLAY;

typedef struct {
  RUN *Runs;
  UINTN Count;
} RUN_LIST;

/// Sorting a batch takes extra memory, so a batch ends once it has this many runs. It stays below four times that.
#define BATCH_RUNS 32768

/// Runs of our inode in any order, oldest first.
typedef struct {
  RUN *Runs;
  UINTN Count;
  UINTN Capacity;
  UINT64 *SortKeys;
  UINTN SortKeyCapacity;
} BATCH;

/// The sectors of the cache that pointers may name.
typedef struct {
  UINT64 First;
  UINT64 Count;
  UINT64 BucketSectors;
} USABLE_AREA;

typedef struct {
  UINT64 Lower; ///< It covers the positions from Lower up to Upper.
  UINT64 Upper;
  UINT64 Pointer;
  UINT32 UsedBytes;
  BOOLEAN Damaged; ///< Salvage only: there may have been sets past UsedBytes.
  BOOLEAN MayBeDirty;
  BOOLEAN Resident;
  UINT64 LastUse;
  RUN_LIST Live; ///< While resident: what is really cached, with the journal applied.
} LEAF;

#define RESIDENT_LEAVES 256

//
// One word for each bucket. Its low byte is the generation, and all but BUCKET_METADATA apply to that generation.
//
#define BUCKET_METADATA    0x100U
#define BUCKET_DATA        0x200U
#define BUCKET_GUESS_AHEAD 0x400U ///< Salvage only: the generation is lost, and no pointer has suggested one.
#define BUCKET_DIRTY_SHIFT 11     ///< The rest counts our dirty sectors.

struct BCACHE_MAP {
  BCACHE_HOST *Host;
  CONST BCACHE_MEMBER *Cache;
  CONST BCACHE_MEMBER *Backing;
  UINT32 Flags;
  BCACHE_FIGURES Figures;
  UINT64 Memory;
  UINT64 Salt;
  USABLE_AREA Usable;
  UINT32 BucketShift;
  UINT32 *Buckets;
  UINT32 KnownGenerations; ///< All buckets, unless salvaging.
  BOOLEAN JournalIncomplete;
  BOOLEAN MayBeDirtyPastEnd;
  UINT64 Origin;    ///< The position of the volume's first sector.
  RUN_LIST *Replay; ///< Our journal keys: one sorted list for each batch, oldest first.
  UINTN ReplayCount;
  UINTN ReplayCapacity;
  LEAF *Leaves; ///< Those that touch our inode, ascending.
  UINTN LeafCount;
  UINTN LeafCapacity;
  UINT8 *NodeBuffer;
  UINTN NodeBufferCapacity;
  OVERLAY Scratch;
  OVERLAY JournalPart; ///< The journal's runs in the range of the leaf that is being verified.
  BATCH Batch;
  LEAF *Resident[RESIDENT_LEAVES];
  UINTN ResidentCount;
  UINTN ResidentRuns;
  UINT64 Clock;
};

/** Returns the position just past the backing device. **/
STATIC inline UINT64
BackingEnd (IN CONST BCACHE_MAP *Map)
{
  return POSITION (Map->Figures.Inode, Map->Backing->Device->Size / BCACHE_SECTOR_SIZE);
}

STATIC inline BOOLEAN
IsSalvaging (IN CONST BCACHE_MAP *Map)
{
  return (Map->Flags & BCACHE_OPEN_SALVAGE) != 0;
}

/** Salvage skips damage, but cannot skip a lack of resources. **/
STATIC inline BOOLEAN
CanSkip (IN CONST BCACHE_MAP *Map, IN BCACHE_STATUS Status)
{
  return IsSalvaging (Map) && (Status != BcacheOutOfMemory) && (Status != BcachePastLimit);
}

/** Writes need a fully verified map, and a backing that still uses its cache. **/
STATIC inline BOOLEAN
MapAllowsWrites (IN CONST BCACHE_MAP *Map)
{
  return !IsSalvaging (Map) && (Map->Figures.Doubt == BcacheOk) &&
         ((Map->Backing->State == BcacheStateClean) || (Map->Backing->State == BcacheStateDirty));
}

STATIC inline VOID
NoteDoubt (IN OUT BCACHE_MAP *Map, IN BCACHE_STATUS Doubt)
{
  if (Map->Figures.Doubt == BcacheOk) {
    Map->Figures.Doubt = Doubt;
  }
}

STATIC inline VOID
ReportProgress (IN CONST BCACHE_MAP *Map, IN BCACHE_TASK Task, IN UINT64 Done, IN UINT64 Total)
{
  if (Map->Host->Progress != NULL) {
    Map->Host->Progress (Map->Host, Task, Done, Total);
  }
}

/** Checks the checksum that a structure keeps in its first word. **/
STATIC inline BOOLEAN
ChecksumHolds (IN UINT64 Seed, IN CONST VOID *Structure, IN UINTN Size)
{
  CONST UINT64 *Words = Structure;

  return Words[0] == ~Crc64Update (Seed, Words + 1, Size - sizeof (UINT64));
}

//
// Map.c
//

/** Makes an empty map that knows the cache's geometry, and has no backing yet. **/
BCACHE_STATUS
NewMap (IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, OUT BCACHE_MAP **Result);

//
// Memory.c
//

/** Allocates an array that counts against the map's limit, and stores it through Array, a pointer to a pointer. **/
BCACHE_STATUS
MapAllocate (IN OUT BCACHE_MAP *Map, IN UINTN Count, IN UINTN ItemSize, OUT VOID *Array);

VOID
MapFree (IN OUT BCACHE_MAP *Map, IN VOID *Array OPTIONAL);

/** Makes an array hold Needed items, keeping its contents. It is unchanged on failure. **/
BCACHE_STATUS
MapGrow (IN OUT BCACHE_MAP *Map, IN UINTN Needed, IN UINTN ItemSize, IN OUT VOID *Array, IN OUT UINTN *Capacity);

//
// Device.c
//

/** Reads whole sectors, also where they are only part of a device block. **/
BCACHE_STATUS
DeviceRead (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer);

BCACHE_STATUS
DeviceWrite (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Buffer);

BCACHE_STATUS
DeviceFlush (IN BCACHE_DEVICE *Device);

/** Reads from the cache, and counts it in the figures. **/
BCACHE_STATUS
ReadMetadata (IN OUT BCACHE_MAP *Map, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer);

//
// Generations.c
//
BCACHE_STATUS
LoadGenerations (IN OUT BCACHE_MAP *Map, IN UINT64 FirstLink);

/** Marks a bucket as metadata. Fails if it already is, which ends cycles and sharing. **/
BOOLEAN
ClaimBucket (IN OUT BCACHE_MAP *Map, IN UINT64 Bucket);

/** Applies a pointer whose generation is not the bucket's. Returns FALSE if it is stale. **/
BOOLEAN
RaiseGeneration (IN OUT BCACHE_MAP *Map, IN UINT64 Pointer);

/** Sums the dirty sectors and looks for data in metadata buckets, once every pointer has been seen. **/
VOID
SumUpBuckets (IN OUT BCACHE_MAP *Map);

//
// Overlay.c
//
BCACHE_STATUS
OverlayReserve (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay, IN UINTN MoreRuns);

BCACHE_STATUS
OverlayCloseLayer (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay);

/** Leaves one layer, in which each position has its newest run. **/
BCACHE_STATUS
OverlayFlatten (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay);

VOID
OverlayFree (IN OUT BCACHE_MAP *Map, IN OVERLAY *Overlay);

STATIC inline VOID
OverlayClear (IN OUT OVERLAY *Overlay)
{
  Overlay->Count = 0;
  Overlay->Layers = 0;
}

/** Copies the runs into an array of their own size. **/
BCACHE_STATUS
OverlayKeep (IN OUT BCACHE_MAP *Map, IN CONST OVERLAY *Overlay, OUT RUN_LIST *List);

/** Returns the index of the first run that ends after Position, or the count. **/
UINTN
FindRun (IN CONST RUN_LIST *List, IN UINT64 Position);

/** Returns those of a flat overlay's runs that belong to our volume. **/
RUN_LIST
OurRuns (IN CONST BCACHE_MAP *Map, IN CONST OVERLAY *Overlay);

/** By field, because compilers that optimise for size copy a structure with a slow string instruction. **/
HOT VOID
CopyRun (OUT RUN *Target, IN CONST RUN *Source)
{
  Target->Start = Source->Start;
  Target->End = Source->End;
  Target->Value = Source->Value;
}

HOT VOID
TrimRunFront (IN OUT RUN *Run, IN UINT64 Start)
{
  if (Start > Run->Start) {
    Run->Value += (Start - Run->Start) << BCACHE_POINTER_SECTOR_SHIFT;
    Run->Start = Start;
  }
}

//
// Batch.c
//
BCACHE_STATUS
BatchReserve (IN OUT BCACHE_MAP *Map, IN UINTN MoreRuns);

/** Moves the map's batch to the top of an overlay that has no open layer. After a failure the batch is unusable. **/
BCACHE_STATUS
AddBatchToOverlay (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay);

//
// Journal.c
//

/** Finds the head, and reads nothing that it points to. **/
BCACHE_STATUS
LoadJournalHead (IN OUT BCACHE_MAP *Map, OUT BCACHE_JOURNAL_ENTRY *Head);

/** Finds the head, loads what it points to but the btree, and replays the live entries. **/
BCACHE_STATUS
LoadJournal (IN OUT BCACHE_MAP *Map, OUT BCACHE_JOURNAL_ENTRY *Head);

//
// UuidTable.c
//

/** Finds the backing's inode, and with it the map's origin. **/
BCACHE_STATUS
LoadUuidTable (IN OUT BCACHE_MAP *Map, IN CONST UINT64 *Key);

//
// Node.c
//
typedef struct {
  CONST UINT8 *Bytes;
  UINT32 Size;
  UINT32 Next; ///< The offset past the sets returned so far.
  UINT64 Pointer;
} NODE_READER;

/** Reads a node into the map's one node buffer. **/
BCACHE_STATUS
ReadNode (IN OUT BCACHE_MAP *Map, IN UINT64 Pointer, IN UINT32 Size, OUT NODE_READER *Node);

/** Verifies and returns the next set, or NULL after the last. **/
BCACHE_STATUS
NextKeySet (IN CONST BCACHE_MAP *Map, IN OUT NODE_READER *Node, OUT CONST BCACHE_KEY_SET **Set);

//
// Btree.c
//
BCACHE_STATUS
VerifyTree (IN OUT BCACHE_MAP *Map, IN CONST UINT64 *RootKey, IN UINT32 RootLevel);

//
// Leaf.c
//

/** Verifies a leaf of Size bytes, applies its pointers and counts its dirty sectors. **/
BCACHE_STATUS
VerifyLeaf (IN OUT BCACHE_MAP *Map, IN OUT LEAF *Leaf, IN UINT32 Size);

/** Reads a verified leaf again, and leaves its live runs in the scratch overlay, with neighbours joined.
    A joined run may cross buckets, so its generation means nothing. **/
BCACHE_STATUS
ResolveLeaf (IN OUT BCACHE_MAP *Map, IN CONST LEAF *Leaf);

//
// DirtyCount.c
//

/** Takes the leaf's own runs from the scratch overlay, and the journal's from JournalPart. Both are flat. **/
VOID
CountDirtySectors (IN OUT BCACHE_MAP *Map, IN OUT LEAF *Leaf);

//
// LeafCache.c
//

/** Fills Leaf->Live, which lasts until the next call. **/
BCACHE_STATUS
MakeResident (IN OUT BCACHE_MAP *Map, IN OUT LEAF *Leaf);

VOID
EvictAllLeaves (IN OUT BCACHE_MAP *Map);

//
// Lookup.c
//
BOOLEAN
IsInsideVolume (IN CONST BCACHE_MAP *Map, IN UINT64 Offset, IN UINT64 Length);

/**
  Finds one extent inside one leaf, so it loads no other. On failure the extent is
  the rest of that leaf, placed as dirty unless the leaf is known to hold nothing dirty.
**/
BCACHE_STATUS
LookupPiece (IN OUT BCACHE_MAP *Map, IN UINT64 Offset, IN UINT64 Length, OUT BCACHE_EXTENT *Extent);

#endif
