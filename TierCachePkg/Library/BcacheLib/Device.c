/** @file
  Sector I/O on devices whose blocks may be larger than a sector.

  A cache with 512-byte blocks can split an extent inside one of the backing's 4096-byte blocks.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

/** Returns how much of a request lies in a partly covered first block, or 0. **/
STATIC UINTN
PartialLength (IN CONST BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length)
{
  UINTN Skip = (UINTN)Offset & (Device->BlockSize - 1);

  return ((Skip == 0) && (Length >= Device->BlockSize)) ? 0 : MIN (Length, Device->BlockSize - Skip);
}

/** Reads into Target or, where that is NULL, writes from Source. **/
STATIC BOOLEAN
Transfer (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, OUT UINT8 *Target, IN CONST UINT8 *Source)
{
  UINT64 Block[SIZE_4KB / sizeof (UINT64)];
  UINTN Done;
  UINTN Step;
  UINTN Skip;
  BOOLEAN Good = (Offset <= Device->Size) && (Length <= Device->Size - Offset);

  for (Done = 0; Good && (Done < Length); Done += Step, Offset += Step) {
    Step = PartialLength (Device, Offset, Length - Done);
    if (Step == 0) {
      Step = (Length - Done) & ~(UINTN)(Device->BlockSize - 1);
      Good = (Target != NULL) ? Device->Read (Device, Offset, Step, Target + Done)
                              : Device->Write (Device, Offset, Step, Source + Done);
      continue;
    }

    Skip = (UINTN)Offset & (Device->BlockSize - 1);
    Good = Device->Read (Device, Offset - Skip, Device->BlockSize, Block);
    if (Good && (Target != NULL)) {
      CopyMem (Target + Done, (UINT8 *)Block + Skip, Step);
    } else if (Good) {
      CopyMem ((UINT8 *)Block + Skip, Source + Done, Step);
      Good = Device->Write (Device, Offset - Skip, Device->BlockSize, Block);
    }
  }

  return Good;
}

BCACHE_STATUS
DeviceRead (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer)
{
  return ((Buffer != NULL) && Transfer (Device, Offset, Length, Buffer, NULL)) ? BcacheOk : BcacheReadFailed;
}

BCACHE_STATUS
DeviceWrite (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Buffer)
{
  return (!Device->ReadOnly && Transfer (Device, Offset, Length, NULL, Buffer)) ? BcacheOk : BcacheWriteFailed;
}

BCACHE_STATUS
DeviceFlush (IN BCACHE_DEVICE *Device)
{
  return Device->Flush (Device) ? BcacheOk : BcacheWriteFailed;
}

BCACHE_STATUS
ReadMetadata (IN OUT BCACHE_MAP *Map, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer)
{
  Map->Figures.BytesRead += Length;
  Map->Figures.Requests++;
  return DeviceRead (Map->Cache->Device, Offset, Length, Buffer);
}
