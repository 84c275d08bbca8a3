/** @file
  An emulated drive.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Drive.h"

#include <stdlib.h>
#include <string.h>

#include "Check.h"

struct PAGE {
  PAGE *Next;
  UINT64 Number;
  UINT8 Bytes[SIZE_4KB];
};

/// One block in the write cache. The pages already show its new bytes.
struct UNFLUSHED {
  UNFLUSHED *Next;
  UINT64 Offset;
  UINT64 Write;
  UINT8 OldThenNew[];
};

STATIC PAGE *
FindPage (CONST DRIVE *Drive, UINT64 Number)
{
  PAGE *Page = Drive->Pages[Number % PAGE_CHAINS];

  while ((Page != NULL) && (Page->Number != Number)) {
    Page = Page->Next;
  }
  return Page;
}

VOID
DrivePeek (CONST DRIVE *Drive, UINT64 Offset, UINTN Length, VOID *Bytes)
{
  for (UINTN Done = 0, Step; Done < Length; Done += Step, Offset += Step) {
    CONST PAGE *Page = NULL;
    UINT8 Sector[SECTOR];

    for (CONST DRIVE *Layer = Drive; (Page == NULL) && (Layer != NULL); Layer = Layer->Base) {
      Page = FindPage (Layer, Offset / SIZE_4KB);
    }
    Step = MIN (Length - Done, SIZE_4KB - Offset % SIZE_4KB);
    if (Page != NULL) {
      memcpy ((UINT8 *)Bytes + Done, Page->Bytes + Offset % SIZE_4KB, Step);
    } else {
      Step = MIN (Step, SECTOR - Offset % SECTOR);
      FillPattern (Drive->Seed, Offset - Offset % SECTOR, SECTOR, Sector);
      memcpy ((UINT8 *)Bytes + Done, Sector + Offset % SECTOR, Step);
    }
  }
}

VOID
DrivePoke (DRIVE *Drive, UINT64 Offset, UINTN Length, CONST VOID *Bytes)
{
  for (UINTN Done = 0, Step; Done < Length; Done += Step, Offset += Step) {
    UINT64 Number = Offset / SIZE_4KB;
    PAGE *Page = FindPage (Drive, Number);

    Step = MIN (Length - Done, SIZE_4KB - Offset % SIZE_4KB);
    if (Page == NULL) {
      Page = MustAllocate (sizeof (*Page));
      DrivePeek (Drive, Number * SIZE_4KB, (Step == SIZE_4KB) ? 0 : SIZE_4KB, Page->Bytes);
      Page->Number = Number;
      Page->Next = Drive->Pages[Number % PAGE_CHAINS];
      Drive->Pages[Number % PAGE_CHAINS] = Page;
    }
    memcpy (Page->Bytes + Offset % SIZE_4KB, (CONST UINT8 *)Bytes + Done, Step);
  }
}

STATIC VOID
Put (STORE *This, UINT64 Offset, UINTN Length, CONST VOID *Bytes)
{
  DrivePoke (BASE_CR (This, DRIVE, Store), Offset, Length, Bytes);
}

STATIC BOOLEAN
Works (CONST DRIVE *Drive)
{
  return !Drive->Gone && ((Drive->Power == NULL) || (Drive->Power->Steps <= Drive->Power->CutAt));
}

/// Returns whether the power outlasts the step.
STATIC BOOLEAN
TakeStep (DRIVE *Drive)
{
  if (Drive->Power != NULL) {
    Drive->Power->Steps++;
  }
  return Works (Drive);
}

STATIC DRIVE *
Accept (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length)
{
  CHECK ((Length != 0) && ((Offset | Length) % This->BlockSize == 0));
  CHECK ((Offset <= This->Size) && (Length <= This->Size - Offset));
  ((DRIVE *)This)->Bytes += Length;
  return (DRIVE *)This;
}

STATIC BOOLEAN
Read (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  DRIVE *Drive = Accept (This, Offset, Length);

  if (
    (Drive->Reads++ == Drive->FailRead) || !Works (Drive) ||
    ((Offset < Drive->UnreadableEnd) && (Offset + Length > Drive->UnreadableStart))) {
    memset (Buffer, 0xEE, Length);
    return FALSE;
  }
  DrivePeek (Drive, Offset, Length, Buffer);
  return TRUE;
}

STATIC BOOLEAN
Write (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, CONST VOID *Buffer)
{
  DRIVE *Drive = Accept (This, Offset, Length);
  UINTN Block = This->BlockSize;

  CHECK (!This->ReadOnly);
  Drive->WroteBackwards |= (Offset < Drive->LastWriteEnd) && (Offset != 4096);
  Drive->LastWriteEnd = Offset + Length;
  if ((Drive->Writes++ == Drive->FailWrite) || !Works (Drive)) {
    return FALSE;
  }
  for (UINTN Done = 0; Done < Length; Done += Block) {
    UNFLUSHED *Entry = MustAllocate (sizeof (*Entry) + 2 * Block);

    *Entry = (UNFLUSHED){ Drive->Unflushed, Offset + Done, Drive->Writes };
    DrivePeek (Drive, Entry->Offset, Block, Entry->OldThenNew);
    memcpy (Entry->OldThenNew + Block, (CONST UINT8 *)Buffer + Done, Block);
    Drive->Unflushed = Entry;
  }
  DrivePoke (Drive, Offset, Length, Buffer);
  return TakeStep (Drive);
}

STATIC VOID
ForgetUnflushed (DRIVE *Drive)
{
  for (UNFLUSHED *Entry; (Entry = Drive->Unflushed) != NULL; free (Entry)) {
    Drive->Unflushed = Entry->Next;
  }
}

STATIC BOOLEAN
Flush (BCACHE_DEVICE *This)
{
  DRIVE *Drive = (DRIVE *)This;

  if ((Drive->Flushes++ == Drive->FailFlush) || !TakeStep (Drive)) {
    return FALSE;
  }
  ForgetUnflushed (Drive);
  return TRUE;
}

VOID
DriveLosePower (DRIVE *Drive, KEEP Keep, UINT64 *Random)
{
  UINTN Block = Drive->Device.BlockSize;
  UINT64 Last = (Drive->Unflushed == NULL) ? 0 : Drive->Unflushed->Write;
  UNFLUSHED *Oldest = NULL;

  // Undo everything, newest first; then redo what survives, oldest first.
  for (UNFLUSHED *Entry; (Entry = Drive->Unflushed) != NULL; Oldest = Entry) {
    DrivePoke (Drive, Entry->Offset, Block, Entry->OldThenNew);
    Drive->Unflushed = Entry->Next;
    Entry->Next = Oldest;
  }
  Drive->Unflushed = Oldest;
  for (UNFLUSHED *Entry = Oldest; Entry != NULL; Entry = Entry->Next) {
    if (
      (Keep == KeepAll) || ((Keep == KeepLastWrite) && (Entry->Write == Last)) ||
      ((Keep == KeepSome) && (RandomBelow (Random, 2) == 0))) {
      DrivePoke (Drive, Entry->Offset, Block, Entry->OldThenNew + Block);
    }
  }
  ForgetUnflushed (Drive);
}

VOID
DriveStart (DRIVE *Drive, CONST CHAR8 *Name, UINT64 Size, UINT32 BlockSize, UINT64 Seed)
{
  memset (Drive, 0, sizeof (*Drive));
  Drive->Device = (BCACHE_DEVICE){ Name, Size / BlockSize * BlockSize, BlockSize, FALSE, Read, Write, Flush };
  Drive->Store.Put = Put;
  Drive->Seed = Seed;
  Drive->FailRead = Drive->FailWrite = Drive->FailFlush = NEVER;
}

VOID
DriveClone (DRIVE *Drive, CONST DRIVE *Base)
{
  DriveStart (Drive, Base->Device.Name, Base->Device.Size, Base->Device.BlockSize, Base->Seed);
  Drive->Base = Base;
}

VOID
DriveFree (DRIVE *Drive)
{
  ForgetUnflushed (Drive);
  for (UINTN Chain = 0; Chain < PAGE_CHAINS; Chain++) {
    for (PAGE *Page; (Page = Drive->Pages[Chain]) != NULL; free (Page)) {
      Drive->Pages[Chain] = Page->Next;
    }
  }
}
