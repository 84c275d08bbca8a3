/** @file
  A block device or an image file as a BCACHE_DEVICE.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef FILE_DEVICE_H_
#define FILE_DEVICE_H_

#include <Library/BcacheLib.h>
#include <limits.h>
#include <sys/stat.h>

#define FILE_DEVICE_WRITE    0x1U
#define FILE_DEVICE_SHARED   0x2U ///< Take no lock and heed none: for a glance, or a member that the kernel holds.
#define FILE_DEVICE_DIRECT   0x4U ///< Bypass the page cache of a block device. Buffers need no alignment.
#define FILE_DEVICE_REHEARSE 0x8U ///< With FILE_DEVICE_SHARED, for a dry run: an image must be free to write even so.

typedef struct {
  BCACHE_DEVICE Device; ///< An image file has 512-byte blocks.
  int Descriptor;
  struct stat Identity;
  CHAR8 Name[PATH_MAX]; ///< The path, without control codes.
} FILE_DEVICE;

/** Opens and locks a device (see Lock.h), which must then stay where it is in memory. Leaves a refusal if it cannot. **/
BOOLEAN
FileDeviceOpen (OUT FILE_DEVICE *File, IN CONST CHAR8 *Path, IN UINT32 Flags);

/** Closes a device, also one that failed to open. **/
VOID
FileDeviceClose (IN OUT FILE_DEVICE *File);

/** Tells whether two paths name one file or block device. **/
BOOLEAN
IsSameDevice (IN CONST CHAR8 *First, IN CONST CHAR8 *Second);

/** Returns how many bytes from Offset on are a hole in a sparse image, and so zero. **/
UINT64
FileDeviceHole (IN CONST FILE_DEVICE *File, IN UINT64 Offset);

/** Returns the file that a device stands for, or NULL for another kind of device. **/
FILE_DEVICE *
FileDeviceOf (IN BCACHE_DEVICE *Device);

/**
  Makes whole blocks read as zeros, or leaves a refusal. The drive unmaps them, or an image gets a hole, where that is
  sure to give zeros; otherwise they are written. Like a write, this is durable only after a flush.
**/
BOOLEAN
FileDeviceZero (IN FILE_DEVICE *File, IN UINT64 Offset, IN UINT64 Length);

/** Writes all of a buffer, or returns FALSE with errno set. **/
BOOLEAN
WriteFully (IN int Descriptor, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Buffer);

#endif
