/** @file
  Proves that what a job overwrites on the slow drive is ours or blank. It goes by the drive, not by the planner.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Claims.h"
#include "Common/Refusal.h"
#include "Convert/Tables.h"

#include <Library/BaseMemoryLib.h>
#include <stdlib.h>

/// The superblock, the spare, and two for each of a primary table and two backups.
#define MAX_CLAIMS 8

typedef struct {
  UINT64 Start;
  UINT64 End;
} SPAN;

typedef struct {
  JOB *Job;
  UINT64 Origin; ///< Where the disk that Job->Table describes starts.
  SPAN Ours[MAX_CLAIMS];
  UINTN Count;
  UINT8 *Outer; ///< For a volume, the table that its plain disk had or will have; or NULL.
  UINT64 OuterSize;
  SPAN Foreign; ///< Spans the blocks that are not ours, in the place of one table.
} CLAIMS;

STATIC VOID
Claim (IN OUT CLAIMS *Claims, IN UINT64 Start, IN UINT64 Length)
{
  Claims->Ours[Claims->Count++] = (SPAN){ Start, Start + Length };
}

/** Reads a block as the write-back will leave it. **/
STATIC BOOLEAN
ReadBlock (IN CONST CLAIMS *Claims, IN UINT64 Offset, OUT VOID *Block)
{
  CONST JOB *Job = Claims->Job;
  UINT32 Size = Job->Backing->BlockSize;

  if (Job->NeedsWriteBack && (Job->Inner != NULL) && (Job->Inner->BlockSize == Size) && (Offset >= Claims->Origin)) {
    return ReadOrRefuse (Job->Inner, Offset - Claims->Origin, Size, Block);
  }

  return ReadOrRefuse (Job->Backing, Offset, Size, Block);
}

/** Claims a backup header of the table's, and its entries. It may be the plain disk's or the volume's. **/
STATIC BOOLEAN
ClaimBackup (IN OUT CLAIMS *Claims, IN UINT64 Lba, IN UINT64 ArrayBlocks)
{
  CONST GPT *Table = &Claims->Job->Table;
  UINT64 Block = Table->BlockSize;
  GPT_HEADER Backup;
  UINT64 Distance;

  if ((Lba <= Table->Header.LastUsableLba) || (Lba >= Table->BlockCount)) {
    return TRUE;
  }

  if (!ReadBlock (Claims, Claims->Origin + Lba * Block, &Backup)) {
    return FALSE;
  }

  if (
    (CompareMem (Backup.Signature, GPT_SIGNATURE, sizeof (Backup.Signature)) != 0) ||
    ((Claims->Job->Kind != JobMend) && (CompareMem (Backup.DiskGuid, Table->Header.DiskGuid, GUID_SIZE) != 0))) {
    return TRUE;
  }

  Claim (Claims, Claims->Origin + Lba * Block, Block);
  Distance = Backup.OwnLba - Backup.ArrayLba;
  if ((Distance >= ArrayBlocks) && (Distance < Lba - Table->Header.LastUsableLba)) {
    Claim (Claims, Claims->Origin + (Lba - Distance) * Block, ArrayBlocks * Block);
  }

  return TRUE;
}

STATIC BOOLEAN
ClaimTable (IN OUT CLAIMS *Claims)
{
  CONST GPT *Table = &Claims->Job->Table;
  CONST GPT_HEADER *Header = &Table->Header;
  UINT64 Block = Table->BlockSize;
  UINT64 Blocks = GptPrimarySize (Header, Table->BlockSize) / Block - 2;
  UINT64 Last = Table->BlockCount - 1;

  Claim (Claims, Claims->Origin, 2 * Block);
  Claim (Claims, Claims->Origin + Header->ArrayLba * Block, Blocks * Block);

  // A table that leaves exactly the last blocks for its backup owns them, whatever they hold.
  if ((Header->AlternateLba == Last) && (Header->LastUsableLba + 1 + Blocks == Last)) {
    Claim (Claims, Claims->Origin + (Last - Blocks) * Block, (Blocks + 1) * Block);
    return TRUE;
  }

  // On a drive that has grown, the backup is not at the end.
  return ClaimBackup (Claims, Last, Blocks) &&
         ((Header->AlternateLba == Last) || ClaimBackup (Claims, Header->AlternateLba, Blocks));
}

STATIC VOID
LayOutOuter (IN OUT CLAIMS *Claims)
{
  GPT *Outer = AllocateOrExit (sizeof (*Outer));

  *Outer = Claims->Job->Table;
  GptMove (Outer, (INT64)Claims->Origin);
  Claims->Outer = GptLayOutPrimary (Outer);
  Claims->OuterSize = GptPrimarySize (&Outer->Header, Outer->BlockSize);
  free (Outer);
}

STATIC BOOLEAN
FindClaims (IN OUT CLAIMS *Claims)
{
  JOB *Job = Claims->Job;
  SPARE Spare;
  UINT64 End;

  if (SpareRead (Job->Backing, &Spare)) {
    Claim (Claims, SPARE_OFFSET, Job->Backing->BlockSize);
  }

  if (JobHasVolume (Job)) {
    Claims->Origin = Job->BackingMember.DataOffset;
    Claim (Claims, BCACHE_SUPERBLOCK_OFFSET, BCACHE_SUPERBLOCK_SIZE);
    if (Job->HasTable) {
      LayOutOuter (Claims);
    }
  } else if (Job->HasTable) {
    if (!TablesFindLeftover (Job, &End)) {
      return FALSE;
    }

    Claim (Claims, USUAL_DATA_OFFSET, End - USUAL_DATA_OFFSET);
  }

  return !Job->HasTable || ClaimTable (Claims);
}

/** A job that was cut off leaves pieces of the plain disk's table before the volume, which no checksum vouches for. **/
STATIC BOOLEAN
IsTableRemnant (IN CONST CLAIMS *Claims, IN UINT64 Offset, IN CONST UINT8 *Block)
{
  CONST BCACHE_DEVICE *Disk = Claims->Job->Backing;

  if ((Offset < Claims->OuterSize) && (CompareMem (Block, Claims->Outer + Offset, Disk->BlockSize) == 0)) {
    return TRUE;
  }

  if (Offset == 0) {
    return (GptCheckMbr (Block) == GptOk) || ((Claims->Job->Kind == JobMend) && GptHasMbrSignature (Block));
  }

  return GptIsPiece (Disk, Block);
}

/** The user is told to zero the whole span, so it grows only within one table's place, and never over what is ours. **/
STATIC VOID
NoteForeign (IN OUT CLAIMS *Claims, IN SPAN Block)
{
  SPAN Both = { MIN (Claims->Foreign.Start, Block.Start), MAX (Claims->Foreign.End, Block.End) };
  BOOLEAN Joins = Both.End - Both.Start <= GPT_MAX_ARRAY_SIZE + 2 * MAX_BLOCK_SIZE;

  for (UINTN Index = 0; Index < Claims->Count; Index++) {
    Joins = Joins && ((Claims->Ours[Index].End <= Both.Start) || (Claims->Ours[Index].Start >= Both.End));
  }

  if (Claims->Foreign.End == 0) {
    Claims->Foreign = Block;
  } else if (Joins) {
    Claims->Foreign = Both;
  }
}

STATIC BOOLEAN
CheckBlock (VOID *Context, UINT64 Offset, CONST UINT8 *Wanted)
{
  CLAIMS *Claims = Context;
  UINT32 Size = Claims->Job->Backing->BlockSize;
  UINT8 Block[MAX_BLOCK_SIZE];

  for (UINTN Index = 0; Index < Claims->Count; Index++) {
    if ((Offset >= Claims->Ours[Index].Start) && (Offset + Size <= Claims->Ours[Index].End)) {
      return TRUE;
    }
  }

  if (!ReadBlock (Claims, Offset, Block)) {
    return FALSE;
  }

  if (
    IsZeroBuffer (Block, Size) || (CompareMem (Block, Wanted, Size) == 0) ||
    ((Offset < Claims->Origin) && IsTableRemnant (Claims, Offset, Block))) {
    return TRUE;
  }

  NoteForeign (Claims, (SPAN){ Offset, Offset + Size });
  return TRUE;
}

/** Bytes inside a volume must be changed through it, or its cache would bring them back. **/
STATIC BOOLEAN
RefuseForeign (IN CONST CLAIMS *Claims)
{
  BOOLEAN InVolume =
    (Claims->Origin != 0) && (Claims->Foreign.Start >= Claims->Origin) && (Claims->Job->Kind != JobMend);
  UINT64 Origin = InVolume ? Claims->Origin : 0;

  return REFUSE (
    "%s has unknown data where a partition table must be written or removed. If nothing needs it, save and then zero "
    "bytes %llu to %llu of %s.",
    Claims->Job->Backing->Name,
    Claims->Foreign.Start - Origin,
    Claims->Foreign.End - 1 - Origin,
    InVolume ? "the volume (open it as /dev/bcacheN, never the drive itself)" : "the drive itself");
}

BOOLEAN
ClaimsCheckPlan (IN JOB *Job)
{
  CLAIMS Claims = { .Job = Job };
  BOOLEAN Read;

  if ((Job->Kind == JobCreate) && ((Job->Flags & JOB_WIPE_BACKING) != 0)) {
    return TRUE;
  }

  Read = FindClaims (&Claims) && PlanVisitWrites (&Job->Plan, CheckBlock, &Claims);
  free (Claims.Outer);
  return Read && ((Claims.Foreign.End == 0) || RefuseForeign (&Claims));
}
