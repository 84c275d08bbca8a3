/** @file
  Small operations on any BCACHE_DEVICE. Those that fail leave a refusal.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef DEVICE_H_
#define DEVICE_H_

#include <Library/BcacheLib.h>

#define MAX_BLOCK_SIZE SIZE_4KB

typedef struct {
  UINT64 Offset;
  UINT64 Length;
} BYTE_RANGE;

/// A part of another device.
typedef struct {
  BCACHE_DEVICE Device;
  BCACHE_DEVICE *Parent;
  UINT64 Offset;
} WINDOW;

/** Makes Window->Device stand for Size bytes of Parent, and returns it. **/
BCACHE_DEVICE *
WindowOpen (OUT WINDOW *Window, IN BCACHE_DEVICE *Parent, IN UINT64 Offset, IN UINT64 Size);

/** Returns the device that is under any windows, and adds their offsets to Offset. **/
BCACHE_DEVICE *
WindowUnwrap (IN BCACHE_DEVICE *Device, IN OUT UINT64 *Offset);

/** Reads whole blocks, which need not lie inside the device. **/
BOOLEAN
ReadOrRefuse (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, OUT VOID *Buffer);

/** Sets Found to the offset of the first block in [Start, End) that is not all zeros, or to End. **/
BOOLEAN
DeviceFindData (IN BCACHE_DEVICE *Device, IN UINT64 Start, IN UINT64 End, OUT UINT64 *Found);

/** Makes whole blocks read as zeros: like FileDeviceZero() on a file or a window of one, and else by writing. **/
BOOLEAN
DeviceZero (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINT64 Length);

/** Returns zeroed memory for free(), or ends the program. **/
VOID *
AllocateOrExit (IN UINTN Size);

#endif
