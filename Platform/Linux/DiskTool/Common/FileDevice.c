/** @file
  A block device or an image file as a BCACHE_DEVICE.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/FileDevice.h"
#include "Common/Letters.h"
#include "Common/Lock.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/// Aligned as O_DIRECT needs.
STATIC _Alignas(SIZE_4KB) UINT8 mBounce[SIZE_1MB];

STATIC int
DescriptorOf (IN BCACHE_DEVICE *Device)
{
  return BASE_CR (Device, FILE_DEVICE, Device)->Descriptor;
}

STATIC BOOLEAN
ReadFile (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  for (UINTN Done = 0; Done < Length;) {
    ssize_t Step = pread (DescriptorOf (This), (UINT8 *)Buffer + Done, Length - Done, (off_t)(Offset + Done));

    if (Step > 0) {
      Done += (UINTN)Step;
    } else if ((Step == 0) || (errno != EINTR)) {
      return FALSE;
    }
  }

  return TRUE;
}

BOOLEAN
WriteFully (IN int Descriptor, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Buffer)
{
  for (UINTN Done = 0; Done < Length;) {
    ssize_t Step = pwrite (Descriptor, (CONST UINT8 *)Buffer + Done, Length - Done, (off_t)(Offset + Done));

    if (Step > 0) {
      Done += (UINTN)Step;
    } else if ((Step == 0) || (errno != EINTR)) {
      return FALSE;
    }
  }

  return TRUE;
}

STATIC BOOLEAN
WriteFile (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, CONST VOID *Buffer)
{
  return WriteFully (DescriptorOf (This), Offset, Length, Buffer);
}

STATIC BOOLEAN
ReadDirect (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  for (UINTN Done = 0; Done < Length; Done += sizeof (mBounce)) {
    UINTN Step = MIN (Length - Done, sizeof (mBounce));

    if (!ReadFile (This, Offset + Done, Step, mBounce)) {
      return FALSE;
    }

    memcpy ((UINT8 *)Buffer + Done, mBounce, Step);
  }

  return TRUE;
}

STATIC BOOLEAN
WriteDirect (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, CONST VOID *Buffer)
{
  for (UINTN Done = 0; Done < Length; Done += sizeof (mBounce)) {
    UINTN Step = MIN (Length - Done, sizeof (mBounce));

    memcpy (mBounce, (CONST UINT8 *)Buffer + Done, Step);
    if (!WriteFile (This, Offset + Done, Step, mBounce)) {
      return FALSE;
    }
  }

  return TRUE;
}

STATIC BOOLEAN
FlushFile (BCACHE_DEVICE *This)
{
  return fdatasync (DescriptorOf (This)) == 0;
}

STATIC BOOLEAN
MeasureDevice (IN OUT FILE_DEVICE *File)
{
  int BlockSize = BCACHE_SECTOR_SIZE;

  File->Device.Size = (UINT64)File->Identity.st_size;
  if (S_ISBLK (File->Identity.st_mode)) {
    if (
      (ioctl (File->Descriptor, BLKSSZGET, &BlockSize) != 0) ||
      (ioctl (File->Descriptor, BLKGETSIZE64, &File->Device.Size) != 0)) {
      return FALSE;
    }

    // bcache writes past the page cache, which may still hold what was there before.
    (void)posix_fadvise (File->Descriptor, 0, 0, POSIX_FADV_DONTNEED);
  }

  File->Device.BlockSize = (UINT32)BlockSize;
  File->Device.Size -= File->Device.Size % File->Device.BlockSize;
  return TRUE;
}

STATIC CONST CHAR8 *
AdviceFor (IN int Error)
{
  if (Error == EBUSY) {
    return ". It or one of its partitions is mounted, part of a running volume, or in use by another command. Name "
           "only the bcache partition, use 'tiercache status', or work from a live system";
  }

  return (Error == EACCES) ? ". Run as root, or check its permissions" : "";
}

STATIC BOOLEAN
LockIfImage (IN CONST FILE_DEVICE *File, IN UINT32 Flags)
{
  if (!S_ISREG (File->Identity.st_mode)) {
    return TRUE;
  }

  if ((Flags & FILE_DEVICE_REHEARSE) != 0) {
    return LockImage (File->Descriptor, File->Name, LockToRehearse);
  }

  return ((Flags & FILE_DEVICE_SHARED) != 0) ||
         LockImage (File->Descriptor, File->Name, ((Flags & FILE_DEVICE_WRITE) != 0) ? LockToWrite : LockToRead);
}

BOOLEAN
FileDeviceOpen (OUT FILE_DEVICE *File, IN CONST CHAR8 *Path, IN UINT32 Flags)
{
  int Mode = O_CLOEXEC | (((Flags & FILE_DEVICE_WRITE) != 0) ? O_RDWR : O_RDONLY);

  memset (File, 0, sizeof (*File));
  (void)snprintf (File->Name, sizeof (File->Name), "%s", Path);
  LettersMakePlain (File->Name, FALSE);
  File->Descriptor = -1;
  File->Device.Name = File->Name;
  File->Device.ReadOnly = (Flags & FILE_DEVICE_WRITE) == 0;
  File->Device.Read = ReadFile;
  File->Device.Write = WriteFile;
  File->Device.Flush = FlushFile;

  if (stat (Path, &File->Identity) == 0) {
    if (!S_ISBLK (File->Identity.st_mode) && !S_ISREG (File->Identity.st_mode)) {
      return REFUSE ("%s is neither a block device nor an image file.", File->Name);
    }

    if (S_ISBLK (File->Identity.st_mode) && ((Flags & FILE_DEVICE_SHARED) == 0)) {
      Mode |= O_EXCL;
    }

    if (S_ISBLK (File->Identity.st_mode) && ((Flags & FILE_DEVICE_DIRECT) != 0)) {
      Mode |= O_DIRECT;
      File->Device.Read = ReadDirect;
      File->Device.Write = WriteDirect;
    }

    // The name may have gone to a FIFO since it was looked up.
    File->Descriptor = open (Path, S_ISREG (File->Identity.st_mode) ? Mode | O_NONBLOCK : Mode);
  }

  if ((File->Descriptor < 0) || !MeasureDevice (File)) {
    RefusalSet ("cannot open %s: %s%s.", File->Name, strerror (errno), AdviceFor (errno));
    FileDeviceClose (File);
    return FALSE;
  }

  if (!LockIfImage (File, Flags)) {
    FileDeviceClose (File);
    return FALSE;
  }

  return TRUE;
}

VOID
FileDeviceClose (IN OUT FILE_DEVICE *File)
{
  if (File->Descriptor >= 0) {
    (void)close (File->Descriptor);
    File->Descriptor = -1;
  }
}

BOOLEAN
IsSameDevice (IN CONST CHAR8 *First, IN CONST CHAR8 *Second)
{
  struct stat One;
  struct stat Other;

  if ((stat (First, &One) != 0) || (stat (Second, &Other) != 0)) {
    return FALSE;
  }

  if (S_ISBLK (One.st_mode) && S_ISBLK (Other.st_mode)) {
    return One.st_rdev == Other.st_rdev;
  }

  return (One.st_dev == Other.st_dev) && (One.st_ino == Other.st_ino);
}

UINT64
FileDeviceHole (IN CONST FILE_DEVICE *File, IN UINT64 Offset)
{
  off_t Data;

  if (!S_ISREG (File->Identity.st_mode)) {
    return 0;
  }

  Data = lseek (File->Descriptor, (off_t)Offset, SEEK_DATA);
  if (Data < 0) {
    return (errno == ENXIO) ? File->Device.Size - Offset : 0;
  }

  return (UINT64)Data - Offset;
}

FILE_DEVICE *
FileDeviceOf (IN BCACHE_DEVICE *Device)
{
  return ((Device->Read == ReadFile) || (Device->Read == ReadDirect)) ? BASE_CR (Device, FILE_DEVICE, Device) : NULL;
}

/** Leaves alone what is zero in an image, which may be a hole. **/
STATIC BOOLEAN
WriteZeros (IN FILE_DEVICE *File, IN UINT64 Offset, IN UINTN Length)
{
  if (
    S_ISREG (File->Identity.st_mode) && ReadFile (&File->Device, Offset, Length, mBounce) &&
    IsZeroBuffer (mBounce, Length)) {
    return TRUE;
  }

  ZeroMem (mBounce, Length);
  return WriteFile (&File->Device, Offset, Length, mBounce);
}

BOOLEAN
FileDeviceZero (IN FILE_DEVICE *File, IN UINT64 Offset, IN UINT64 Length)
{
  if ((Offset > File->Device.Size) || (Length > File->Device.Size - Offset)) {
    return REFUSE ("%s cannot be erased past its end.", File->Name);
  }

  // On a drive, this sends "write zeroes" and lets it unmap, or fails. A plain discard promises nothing about reads.
  if (fallocate (File->Descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)Offset, (off_t)Length) == 0) {
    return TRUE;
  }

  for (UINT64 Done = 0; Done < Length; Done += sizeof (mBounce)) {
    if (!WriteZeros (File, Offset + Done, MIN (Length - Done, sizeof (mBounce)))) {
      return REFUSE ("%s cannot be erased at byte %llu: %s.", File->Name, Offset + Done, strerror (errno));
    }
  }

  return TRUE;
}
