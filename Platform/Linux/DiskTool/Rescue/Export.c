/** @file
  Copies the reconstructed volume into a sparse image.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/BaseMemoryLib.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "Common/Progress.h"
#include "Common/Refusal.h"
#include "Rescue/Export.h"

#define CHUNK_SIZE SIZE_1MB

typedef struct {
  VOLUME *Volume;
  BOOLEAN Salvage;
  EXPORT_UNCERTAIN Report;
  int Output;
  UINT64 UncertainBytes;
  UINT64 PendingStart; ///< The uncertain range that is not yet listed, because it may still grow.
  UINT64 PendingEnd;
} EXPORT;

STATIC UINT8 mChunk[CHUNK_SIZE];

STATIC VOID
ListPendingRange (IN OUT EXPORT *Export)
{
  if (Export->PendingEnd > Export->PendingStart) {
    Export->Report (Export->PendingStart, Export->PendingEnd - Export->PendingStart);
  }
}

STATIC VOID
NoteUncertain (IN OUT EXPORT *Export, IN UINT64 Offset, IN UINT64 Length)
{
  if (Offset > Export->PendingEnd) {
    ListPendingRange (Export);
    Export->PendingStart = Offset;
    Export->PendingEnd = Offset;
  }

  if (Offset + Length > Export->PendingEnd) {
    Export->UncertainBytes += Offset + Length - Export->PendingEnd;
    Export->PendingEnd = Offset + Length;
  }
}

/** Writes the chunk's pages that are not all zero. **/
STATIC BOOLEAN
WriteSparse (IN CONST EXPORT *Export, IN UINT64 Offset, IN UINTN Length)
{
  for (UINTN Start = 0, End = 0; Start < Length; Start = End + SIZE_4KB) {
    for (End = Start; (End < Length) && !IsZeroBuffer (mChunk + End, MIN (SIZE_4KB, Length - End));) {
      End = MIN (End + SIZE_4KB, Length);
    }

    if (!WriteFully (Export->Output, Offset + Start, End - Start, mChunk + Start)) {
      return FALSE;
    }
  }

  return TRUE;
}

/** Fills the chunk block by block: from the volume, else with the backing's older copy, else with zeros. **/
STATIC VOID
SalvageChunk (IN OUT EXPORT *Export, IN UINT64 Offset, IN UINTN Length)
{
  CONST BCACHE_MEMBER *Backing = Export->Volume->Backing;
  UINTN Block = Backing->BlockSize;
  BCACHE_EXTENT Extent;

  for (UINTN Done = 0; Done < Length; Done += Block) {
    BOOLEAN Read = VolumeRead (Export->Volume, Offset + Done, Block, mChunk + Done) == BcacheOk;

    if (!Read && !Backing->Device->Read (Backing->Device, Backing->DataOffset + Offset + Done, Block, mChunk + Done)) {
      ZeroMem (mChunk + Done, Block);
    }

    for (UINTN Sector = 0; Sector < Block; Sector += BCACHE_SECTOR_SIZE) {
      if (
        !Read || (VolumeLookup (Export->Volume, Offset + Done + Sector, BCACHE_SECTOR_SIZE, &Extent) != BcacheOk) ||
        Extent.Uncertain) {
        NoteUncertain (Export, Offset + Done + Sector, BCACHE_SECTOR_SIZE);
      }
    }
  }
}

/** Notes the uncertain parts of a range that was read. **/
STATIC VOID
NoteGuesses (IN OUT EXPORT *Export, IN UINT64 Offset, IN UINT64 End)
{
  BCACHE_EXTENT Extent;

  for (; Export->Salvage && (Offset < End); Offset += Extent.Length) {
    if (VolumeLookup (Export->Volume, Offset, End - Offset, &Extent) != BcacheOk) {
      Extent.Length = End - Offset;
      Extent.Uncertain = TRUE;
    }

    if (Extent.Uncertain) {
      NoteUncertain (Export, Offset, Extent.Length);
    }
  }
}

/** Returns how much from Offset on is uncached and a hole in the backing's image, in whole chunks. **/
STATIC UINT64
EmptyLength (IN CONST EXPORT *Export, IN UINT64 Offset)
{
  CONST BCACHE_MEMBER *Backing = Export->Volume->Backing;
  UINT64 Hole = FileDeviceHole (BASE_CR (Backing->Device, FILE_DEVICE, Device), Backing->DataOffset + Offset);
  BCACHE_EXTENT Extent;

  Hole = MIN (Hole, Backing->VolumeSize - Offset) & ~(UINT64)(CHUNK_SIZE - 1);
  if (
    (Hole == 0) || (VolumeLookup (Export->Volume, Offset, Hole, &Extent) != BcacheOk) ||
    (Extent.Place != BcachePlaceBacking)) {
    return 0;
  }

  return Extent.Length & ~(UINT64)(CHUNK_SIZE - 1);
}

STATIC BOOLEAN
FailToWrite (IN CONST CHAR8 *Path)
{
  return REFUSE ("cannot write %s: %s.", Path, strerror (errno));
}

STATIC BOOLEAN
CopyVolume (IN OUT EXPORT *Export, IN CONST CHAR8 *Path)
{
  UINT64 Size = Export->Volume->Backing->VolumeSize;

  if (ftruncate (Export->Output, (off_t)Size) != 0) {
    return FailToWrite (Path);
  }

  for (UINT64 Offset = 0, Length = 0; Offset < Size; Offset += Length) {
    ShowProgress ("Exporting", Offset, Size);
    Length = EmptyLength (Export, Offset);
    if (Length != 0) {
      NoteGuesses (Export, Offset, Offset + Length);
      continue;
    }

    Length = MIN (CHUNK_SIZE, Size - Offset);
    if (VolumeRead (Export->Volume, Offset, (UINTN)Length, mChunk) == BcacheOk) {
      NoteGuesses (Export, Offset, Offset + Length);
    } else if (Export->Salvage) {
      SalvageChunk (Export, Offset, (UINTN)Length);
    } else {
      return REFUSE ("cannot read the volume near byte %llu. 'tiercache export --salvage' rescues the rest.", Offset);
    }

    if (!WriteSparse (Export, Offset, (UINTN)Length)) {
      return FailToWrite (Path);
    }
  }

  ShowProgress ("Exporting", Size, Size);
  ListPendingRange (Export);
  return (fsync (Export->Output) == 0) || FailToWrite (Path);
}

/** The image gets its name only when it is whole, so that an interrupted export cannot pass for one. **/
STATIC BOOLEAN
WriteImage (IN OUT EXPORT *Export, IN CONST CHAR8 *Path)
{
  CHAR8 Partial[PATH_MAX + sizeof (".partial-XXXXXX")];
  BOOLEAN Done;

  // A limit on file sizes is then an error like any other, and the partial image is removed.
  (void)signal (SIGXFSZ, SIG_IGN);
  (void)snprintf (Partial, sizeof (Partial), "%s.partial-XXXXXX", Path);
  Export->Output = mkostemp (Partial, O_CLOEXEC);
  if (Export->Output < 0) {
    return FailToWrite (Path);
  }

  Done = CopyVolume (Export, Path) && ((rename (Partial, Path) == 0) || FailToWrite (Path));
  (void)close (Export->Output);
  if (!Done) {
    (void)unlink (Partial);
  }

  return Done;
}

BOOLEAN
ExportImage (
  IN PAIR *Pair, IN BOOLEAN Salvage, IN CONST CHAR8 *Path, IN EXPORT_UNCERTAIN Report, OUT UINT64 *UncertainBytes)
{
  EXPORT Export = { .Volume = &Pair->Volume, .Salvage = Salvage, .Report = Report };
  BOOLEAN Done;

  if (Pair->Guessed[0] || Pair->Guessed[1]) {
    NoteUncertain (&Export, 0, Pair->Volume.Backing->VolumeSize);
  }

  Done = WriteImage (&Export, Path);
  *UncertainBytes = Export.UncertainBytes;
  return Done;
}
