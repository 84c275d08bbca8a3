/** @file
  Small operations on any BCACHE_DEVICE.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Device.h"
#include "Common/FileDevice.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>
#include <stdlib.h>

STATIC BOOLEAN
WindowRead (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  WINDOW *Window = BASE_CR (This, WINDOW, Device);

  return Window->Parent->Read (Window->Parent, Window->Offset + Offset, Length, Buffer);
}

STATIC BOOLEAN
WindowWrite (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, CONST VOID *Buffer)
{
  WINDOW *Window = BASE_CR (This, WINDOW, Device);

  return Window->Parent->Write (Window->Parent, Window->Offset + Offset, Length, Buffer);
}

STATIC BOOLEAN
WindowFlush (BCACHE_DEVICE *This)
{
  WINDOW *Window = BASE_CR (This, WINDOW, Device);

  return Window->Parent->Flush (Window->Parent);
}

BCACHE_DEVICE *
WindowOpen (OUT WINDOW *Window, IN BCACHE_DEVICE *Parent, IN UINT64 Offset, IN UINT64 Size)
{
  Window->Device = *Parent;
  Window->Device.Size = Size;
  Window->Device.Read = WindowRead;
  Window->Device.Write = WindowWrite;
  Window->Device.Flush = WindowFlush;
  Window->Parent = Parent;
  Window->Offset = Offset;
  return &Window->Device;
}

BCACHE_DEVICE *
WindowUnwrap (IN BCACHE_DEVICE *Device, IN OUT UINT64 *Offset)
{
  while (Device->Read == WindowRead) {
    CONST WINDOW *Window = BASE_CR (Device, WINDOW, Device);

    *Offset += Window->Offset;
    Device = Window->Parent;
  }

  return Device;
}

BOOLEAN
ReadOrRefuse (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer)
{
  if ((Offset > Device->Size) || (Length > Device->Size - Offset)) {
    return REFUSE (
      "%s is too small: it has only %llu bytes. Check that it is the drive you meant.", Device->Name, Device->Size);
  }

  if (!Device->Read (Device, Offset, Length, Buffer)) {
    return REFUSE (
      "%s cannot be read at byte %llu. Check the drive's health and its connection.", Device->Name, Offset);
  }

  return TRUE;
}

BOOLEAN
DeviceFindData (IN BCACHE_DEVICE *Device, IN UINT64 Start, IN UINT64 End, OUT UINT64 *Found)
{
  UINT8 Buffer[SIZE_64KB];

  for (*Found = Start; *Found < End;) {
    UINTN Length = MIN (sizeof (Buffer), End - *Found);

    if (!ReadOrRefuse (Device, *Found, Length, Buffer)) {
      return FALSE;
    }

    for (UINTN Done = 0; Done < Length; Done += Device->BlockSize, *Found += Device->BlockSize) {
      if (!IsZeroBuffer (Buffer + Done, Device->BlockSize)) {
        return TRUE;
      }
    }
  }

  *Found = End;
  return TRUE;
}

BOOLEAN
DeviceZero (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINT64 Length)
{
  STATIC CONST UINT8 Zeros[SIZE_64KB];
  UINT8 Present[sizeof (Zeros)];
  FILE_DEVICE *File;

  Device = WindowUnwrap (Device, &Offset);
  File = FileDeviceOf (Device);
  if (File != NULL) {
    return FileDeviceZero (File, Offset, Length);
  }

  for (UINT64 End = Offset + Length; Offset < End; Offset += sizeof (Zeros)) {
    UINTN Step = MIN (sizeof (Zeros), End - Offset);
    BOOLEAN IsZero = Device->Read (Device, Offset, Step, Present) && (CompareMem (Present, Zeros, Step) == 0);

    if (!IsZero && !Device->Write (Device, Offset, Step, Zeros)) {
      return REFUSE ("%s cannot be erased at byte %llu.", Device->Name, Offset);
    }
  }

  return TRUE;
}

VOID *
AllocateOrExit (IN UINTN Size)
{
  VOID *Memory = calloc (1, MAX (Size, 1));

  if (Memory == NULL) {
    RefusalFatal ("There is not enough memory.");
  }

  return Memory;
}
