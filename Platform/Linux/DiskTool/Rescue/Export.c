/** @file
  Copies the reconstructed volume into a sparse image.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/BaseMemoryLib.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "Common/Progress.h"
#include "Common/Refusal.h"
#include "Rescue/Export.h"
#include "Rescue/NewFile.h"

#define CHUNK_SIZE SIZE_1MB

typedef struct {
  VOLUME *Volume;
  BOOLEAN Salvage;
  EXPORT_UNCERTAIN Report;
  CONST CUT_OFF *CutOff;
  NEW_FILE Image;
  NEW_FILE List; ///< Open only for salvage.
  int ListError;
  UINT64 UncertainBytes;
  UINT64 PendingStart; ///< The uncertain range that is not yet listed, because it may still grow.
  UINT64 PendingEnd;
} EXPORT;

STATIC UINT8 mChunk[CHUNK_SIZE];

STATIC VOID
ListPendingRange (IN OUT EXPORT *Export)
{
  if (Export->PendingEnd > Export->PendingStart) {
    UINT64 Length = Export->PendingEnd - Export->PendingStart;

    Export->Report (Export->PendingStart, Length);
    if (dprintf (Export->List.Descriptor, EXPORT_LIST_LINE, Export->PendingStart, Length) < 0) {
      Export->ListError = errno;
    }
  }
}

STATIC VOID
NoteUncertain (IN OUT EXPORT *Export, IN UINT64 Offset, IN UINT64 Length)
{
  if (Length == 0) {
    return;
  }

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

    if (!WriteFully (Export->Image.Descriptor, Offset + Start, End - Start, mChunk + Start)) {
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
  UINT64 InFile = Backing->DataOffset + Offset;
  CONST FILE_DEVICE *File = FileDeviceOf (WindowUnwrap (Backing->Device, &InFile));
  UINT64 Hole = FileDeviceHole (File, InFile);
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
CopyVolume (IN OUT EXPORT *Export)
{
  UINT64 Size = Export->Volume->Backing->VolumeSize;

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
      return NewFileFail (&Export->Image);
    }
  }

  ShowProgress ("Exporting", Size, Size);
  return TRUE;
}

/** Adds what the cache holds of the end that the slow drive has lost. The rest of that end stays zero. **/
STATIC BOOLEAN
CopyCutOff (IN OUT EXPORT *Export)
{
  BCACHE_MAP *Map = Export->CutOff->Map;
  UINT64 Offset = Export->Volume->Backing->VolumeSize;
  UINT64 End = Offset + Export->CutOff->Length;
  BCACHE_EXTENT Extent;

  NoteUncertain (Export, Offset, End - Offset);
  for (; (Map != NULL) && (BcacheLookup (Map, Offset, End - Offset, &Extent) == BcacheOk); Offset += Extent.Length) {
    if (Extent.Place == BcachePlaceBacking) {
      continue;
    }

    Extent.Length = MIN (Extent.Length, CHUNK_SIZE);
    if (
      (BcacheRead (Map, Offset, (UINTN)Extent.Length, mChunk) == BcacheOk) &&
      !WriteSparse (Export, Offset, (UINTN)Extent.Length)) {
      return NewFileFail (&Export->Image);
    }
  }

  return TRUE;
}

STATIC BOOLEAN
SetSize (IN CONST EXPORT *Export)
{
  UINT64 Size = Export->Volume->Backing->VolumeSize + Export->CutOff->Length;

  return (ftruncate (Export->Image.Descriptor, (off_t)Size) == 0) || NewFileFail (&Export->Image);
}

/** The list gets its name first, so that no image is ever seen without it. **/
STATIC BOOLEAN
Publish (IN OUT EXPORT *Export)
{
  if (Export->UncertainBytes == 0) {
    return NewFilePublish (&Export->Image);
  }

  ListPendingRange (Export);
  errno = Export->ListError;
  if (Export->ListError != 0) {
    return NewFileFail (&Export->List);
  }

  // The long wait for the image's data comes before either name.
  if (fsync (Export->Image.Descriptor) != 0) {
    return NewFileFail (&Export->Image);
  }

  if (!NewFilePublish (&Export->List)) {
    return FALSE;
  }

  if (!NewFilePublish (&Export->Image)) {
    (void)unlink (Export->List.Path);
    return FALSE;
  }

  return TRUE;
}

STATIC BOOLEAN
WriteImage (IN OUT EXPORT *Export, IN CONST CHAR8 *Path)
{
  BOOLEAN Done;

  if (!NewFileOpen (&Export->Image, Path)) {
    return FALSE;
  }

  // Setting the size finds a file system's limit at once. But a file that a kill could leave behind must stay short.
  Done = ((Export->Image.Partial[0] != '\0') || SetSize (Export)) && CopyVolume (Export) && CopyCutOff (Export) &&
         SetSize (Export) && Publish (Export);
  NewFileClose (&Export->Image);
  return Done;
}

BOOLEAN
ExportImage (
  IN PAIR *Pair, IN BOOLEAN Salvage, IN CONST CHAR8 *Path, IN EXPORT_UNCERTAIN Report, OUT UINT64 *UncertainBytes)
{
  EXPORT Export = { .Volume = &Pair->Volume, .Salvage = Salvage, .Report = Report, .CutOff = &Pair->CutOff };
  CHAR8 ListPath[PATH_MAX + sizeof (EXPORT_LIST_SUFFIX)];
  BOOLEAN Guessed = Pair->Overwritten;
  BOOLEAN Done;

  for (UINTN Index = 0; Index < Pair->Count; Index++) {
    Guessed |= Pair->Members[Index].Guessed;
  }

  (void)snprintf (ListPath, sizeof (ListPath), "%s" EXPORT_LIST_SUFFIX, Path);
  if (Salvage && !NewFileOpen (&Export.List, ListPath)) {
    return FALSE;
  }

  if (Guessed) {
    NoteUncertain (&Export, 0, Pair->Volume.Backing->VolumeSize);
  }

  Done = WriteImage (&Export, Path);
  if (Salvage) {
    NewFileClose (&Export.List);
  }

  *UncertainBytes = Export.UncertainBytes;
  return Done;
}
