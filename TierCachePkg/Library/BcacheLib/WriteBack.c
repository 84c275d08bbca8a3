/** @file
  Makes the backing hold the whole volume.

  The cache keeps overriding the backing meanwhile, so a cut at any point changes nothing that can be read.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

#define CHUNK_SIZE ((UINTN)SIZE_1MB / 2)

/// Progress counts cached bytes: by offset it would leap, because data lies unevenly on a volume.
typedef struct {
  UINT64 Done;
  UINT64 Total;
} METER;

/** Copies a piece of at most CHUNK_SIZE. Buffers holds two chunks. **/
STATIC BCACHE_STATUS
CopyPiece (IN BCACHE_MAP *Map, IN UINT64 Offset, IN CONST BCACHE_EXTENT *Piece, IN UINT8 *Buffers)
{
  BCACHE_DEVICE *Backing = Map->Backing->Device;
  UINT64 Target = Map->Backing->DataOffset + Offset;
  UINTN Length = (UINTN)Piece->Length;

  RETURN_IF_FAILED (DeviceRead (Map->Cache->Device, Piece->CacheOffset, Length, Buffers));

  // A power cut can leave a clean copy different from the backing, and readers have been given the copy.
  if (
    (Piece->Place == BcachePlaceClean) && (DeviceRead (Backing, Target, Length, Buffers + CHUNK_SIZE) == BcacheOk) &&
    (CompareMem (Buffers, Buffers + CHUNK_SIZE, Length) == 0)) {
    return BcacheOk;
  }

  return DeviceWrite (Backing, Target, Length, Buffers);
}

/** Copies the readable blocks of a clean piece. For the others, reads already come from the backing. **/
STATIC BCACHE_STATUS
CopyReadableBlocks (
  IN BCACHE_MAP *Map, IN UINT64 Offset, IN CONST BCACHE_EXTENT *Piece, IN UINT8 *Buffers, IN CONST METER *Meter)
{
  BCACHE_EXTENT Block = *Piece;
  BCACHE_STATUS Status;
  UINT64 Done;

  for (Done = 0; Done < Piece->Length; Done += Block.Length) {
    ReportProgress (Map, BcacheTaskWriteBack, Meter->Done + Done, Meter->Total);
    Block.CacheOffset = Piece->CacheOffset + Done;
    Block.Length = MIN (Piece->Length - Done, Map->Cache->BlockSize);
    Status = CopyPiece (Map, Offset + Done, &Block, Buffers);
    if ((Status != BcacheOk) && (Status != BcacheReadFailed)) {
      return Status;
    }
  }

  return BcacheOk;
}

STATIC BCACHE_STATUS
CountCachedBytes (IN BCACHE_MAP *Map, IN OUT METER *Meter)
{
  UINT64 Size = Map->Backing->VolumeSize;
  UINT64 Offset;
  BCACHE_EXTENT Piece;

  for (Offset = 0; Offset < Size; Offset += Piece.Length) {
    ReportProgress (Map, BcacheTaskWriteBack, 0, Size);
    RETURN_IF_FAILED (LookupPiece (Map, Offset, Size - Offset, &Piece));
    Meter->Total += (Piece.Place != BcachePlaceBacking) ? Piece.Length : 0;
  }

  return BcacheOk;
}

/** Copies the cached piece that starts at Offset, up to a chunk of it. **/
STATIC BCACHE_STATUS
CopyNextPiece (
  IN BCACHE_MAP *Map,
  IN UINT64 Offset,
  IN UINT64 End,
  IN UINT8 *Buffers,
  IN CONST METER *Meter,
  OUT BCACHE_EXTENT *Piece)
{
  BCACHE_STATUS Status;

  RETURN_IF_FAILED (BcacheLookup (Map, Offset, MIN (End - Offset, CHUNK_SIZE), Piece));
  Status = CopyPiece (Map, Offset, Piece, Buffers);
  if ((Status == BcacheReadFailed) && (Piece->Place == BcachePlaceClean)) {
    Status = CopyReadableBlocks (Map, Offset, Piece, Buffers, Meter);
  }

  return Status;
}

STATIC BCACHE_STATUS
CopyVolume (IN BCACHE_MAP *Map, IN UINT8 *Buffers)
{
  UINT64 Size = Map->Backing->VolumeSize;
  UINT64 Offset;
  BCACHE_EXTENT Piece;
  METER Meter = { 0, 1 }; // The one is the flush.

  RETURN_IF_FAILED (CountCachedBytes (Map, &Meter));
  for (Offset = 0; Offset < Size; Offset += Piece.Length) {
    ReportProgress (Map, BcacheTaskWriteBack, Meter.Done, Meter.Total);
    RETURN_IF_FAILED (LookupPiece (Map, Offset, Size - Offset, &Piece));
    if (Piece.Place != BcachePlaceBacking) {
      RETURN_IF_FAILED (CopyNextPiece (Map, Offset, Size, Buffers, &Meter, &Piece));
      Meter.Done += Piece.Length;
    }
  }

  RETURN_IF_FAILED (DeviceFlush (Map->Backing->Device));
  ReportProgress (Map, BcacheTaskWriteBack, Meter.Total, Meter.Total);
  return BcacheOk;
}

/** Copies what is still cached and clean of one journalled run. **/
STATIC BCACHE_STATUS
CopyCleanRun (IN BCACHE_MAP *Map, IN CONST RUN *Run, IN UINT8 *Buffers)
{
  UINT64 Offset = (MAX (Run->Start, Map->Origin) - Map->Origin) * BCACHE_SECTOR_SIZE;
  UINT64 End = MIN ((MAX (Run->End, Map->Origin) - Map->Origin) * BCACHE_SECTOR_SIZE, Map->Backing->VolumeSize);
  METER Meter = { 0, Map->Backing->VolumeSize };
  BCACHE_EXTENT Piece;

  for (; Offset < End; Offset += Piece.Length) {
    RETURN_IF_FAILED (BcacheLookup (Map, Offset, End - Offset, &Piece));
    if (Piece.Place == BcachePlaceClean) {
      RETURN_IF_FAILED (CopyNextPiece (Map, Offset, End, Buffers, &Meter, &Piece));
    }
  }

  return BcacheOk;
}

STATIC BCACHE_STATUS
CopyJournalledCleanData (IN BCACHE_MAP *Map, IN UINT8 *Buffers)
{
  CONST RUN_LIST *Batch;
  UINTN Number;
  UINTN Index;

  for (Number = 0; Number < Map->ReplayCount; Number++) {
    Batch = &Map->Replay[Number];
    for (Index = 0; Index < Batch->Count; Index++) {
      if ((Batch->Runs[Index].Value & (RUN_MAPPED | RUN_DIRTY)) == RUN_MAPPED) {
        RETURN_IF_FAILED (CopyCleanRun (Map, &Batch->Runs[Index], Buffers));
      }
    }
  }

  return DeviceFlush (Map->Backing->Device);
}

STATIC BCACHE_STATUS
CopyWithBuffers (IN BCACHE_MAP *Map, IN BCACHE_STATUS (*Copy) (BCACHE_MAP *Map, UINT8 *Buffers))
{
  UINT8 *Buffers;
  BCACHE_STATUS Status;

  if (!MapAllowsWrites (Map)) {
    return BcacheNotAllowed;
  }

  RETURN_IF_FAILED (MapAllocate (Map, 2, CHUNK_SIZE, (VOID *)&Buffers));
  Status = Copy (Map, Buffers);
  MapFree (Map, Buffers);
  return Status;
}

BCACHE_STATUS
BcacheWriteBack (IN BCACHE_MAP *Map)
{
  return CopyWithBuffers (Map, CopyVolume);
}

BCACHE_STATUS
BcacheFinishJournalledWrites (IN BCACHE_MAP *Map)
{
  return CopyWithBuffers (Map, CopyJournalledCleanData);
}
