/** @file
  Opens a drive, partition or image file for a job.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Target.h"
#include "Convert/Contents.h"
#include "Common/Refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

/// O_DIRECT wants aligned memory.
STATIC _Alignas(MAX_BLOCK_SIZE) UINT8 mBounce[SIZE_1MB];

STATIC BCACHE_DEVICE *
FileOf (IN BCACHE_DEVICE *Unbuffered)
{
  return &BASE_CR (Unbuffered, TARGET, Unbuffered)->File.Device;
}

STATIC BOOLEAN
UnbufferedRead (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  for (UINTN Done = 0; Done < Length; Done += sizeof (mBounce)) {
    UINTN Step = MIN (Length - Done, sizeof (mBounce));

    if (!FileOf (This)->Read (FileOf (This), Offset + Done, Step, mBounce)) {
      return FALSE;
    }

    memcpy ((UINT8 *)Buffer + Done, mBounce, Step);
  }

  return TRUE;
}

STATIC BOOLEAN
UnbufferedWrite (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, CONST VOID *Buffer)
{
  for (UINTN Done = 0; Done < Length; Done += sizeof (mBounce)) {
    UINTN Step = MIN (Length - Done, sizeof (mBounce));

    memcpy (mBounce, (CONST UINT8 *)Buffer + Done, Step);
    if (!FileOf (This)->Write (FileOf (This), Offset + Done, Step, mBounce)) {
      return FALSE;
    }
  }

  return TRUE;
}

STATIC BOOLEAN
UnbufferedFlush (BCACHE_DEVICE *This)
{
  return FileOf (This)->Flush (FileOf (This));
}

BOOLEAN
TargetFind (OUT TARGET *Target, IN CONST CHAR8 *Path)
{
  struct stat Status;

  memset (Target, 0, sizeof (*Target));
  if (stat (FormatPath (Target->Path, "%s", Path), &Status) != 0) {
    return REFUSE ("%s: %s. `tiercache scan` lists the drives.", Path, strerror (errno));
  }

  if (S_ISREG (Status.st_mode)) {
    return TRUE;
  }

  if (!S_ISBLK (Status.st_mode)) {
    return REFUSE ("%s is neither a block device nor an image file. `tiercache scan` lists the drives.", Path);
  }

  FormatPath (Target->Sysfs, SYSFS_ROOT "/dev/block/%u:%u", major (Status.st_rdev), minor (Status.st_rdev));
  Target->Partition = (UINT32)AttributeNumber (Target->Sysfs, "partition");
  return AttributeLink (Target->Sysfs, (Target->Partition != 0) ? ".." : ".", Target->Drive) ||
         REFUSE ("%s is not in sysfs, so what uses it cannot be checked. Mount " SYSFS_ROOT ".", Path);
}

STATIC BOOLEAN
HasGptHeaderAt (IN BCACHE_DEVICE *Image, IN UINT64 Offset)
{
  UINT8 Sector[BCACHE_SECTOR_SIZE];

  return Image->Read (Image, Offset, sizeof (Sector), Sector) &&
         (memcmp (Sector, GPT_SIGNATURE, strlen (GPT_SIGNATURE)) == 0);
}

STATIC UINT32
ImageBlockSize (IN BCACHE_DEVICE *Image)
{
  BCACHE_MEMBER Member;

  if ((BcacheProbe (Image, &Member) == BcacheOk) && (Member.Role == BcacheRoleBacking)) {
    return Member.BlockSize;
  }

  return (!HasGptHeaderAt (Image, BCACHE_SECTOR_SIZE) && HasGptHeaderAt (Image, SIZE_4KB)) ? SIZE_4KB
                                                                                           : BCACHE_SECTOR_SIZE;
}

STATIC BOOLEAN
PrepareImage (IN OUT TARGET *Target, IN TARGET_ACCESS Access)
{
  struct flock Lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

  // QEMU holds locks of this kind on the images of a running machine.
  if (
    (Access == TargetToWrite) && (fcntl (Target->File.Descriptor, F_OFD_SETLK, &Lock) != 0) &&
    ((errno == EAGAIN) || (errno == EACCES))) {
    return REFUSE (
      "%s is busy: another program, such as a virtual machine, has it locked. Stop that first.", Target->Path);
  }

  Target->Unbuffered.BlockSize = ImageBlockSize (&Target->File.Device);
  Target->Unbuffered.Size -= Target->Unbuffered.Size % Target->Unbuffered.BlockSize;
  return TRUE;
}

STATIC BOOLEAN
PrepareDrive (IN OUT TARGET *Target, IN TARGET_ACCESS Access)
{
  int Descriptor = Target->File.Descriptor;

  // udev leaves a locked drive alone, and so never acts on a half-finished one.
  if (Access == TargetToWrite) {
    flock (Descriptor, LOCK_EX);
  }

  // The page cache would widen writes into the partitions, and answer the reads that check them.
  return (fcntl (Descriptor, F_SETFL, fcntl (Descriptor, F_GETFL) | O_DIRECT) == 0) ||
         REFUSE ("%s does not allow direct I/O: %s. Use another drive.", Target->Path, strerror (errno));
}

BOOLEAN
TargetOpen (IN OUT TARGET *Target, IN TARGET_ACCESS Access)
{
  if (!FileDeviceOpen (
        &Target->File, Target->Path, (Access == TargetToWrite) ? FILE_DEVICE_WRITE : FILE_DEVICE_SHARED)) {
    return REFUSE ("Nothing was changed.");
  }

  Target->Unbuffered = Target->File.Device;
  Target->Unbuffered.Read = UnbufferedRead;
  Target->Unbuffered.Write = UnbufferedWrite;
  Target->Unbuffered.Flush = UnbufferedFlush;
  if (!((Target->Sysfs[0] == '\0') ? PrepareImage (Target, Access) : PrepareDrive (Target, Access))) {
    FileDeviceClose (&Target->File);
    return FALSE;
  }

  Target->Device = &Target->Unbuffered;
  if (Target->WindowSize != 0) {
    Target->Device = WindowOpen (&Target->Window, Target->Device, Target->WindowOffset, Target->WindowSize);
  }

  return TRUE;
}

VOID
TargetClose (IN OUT TARGET *Target)
{
  if (Target->Device != NULL) {
    FileDeviceClose (&Target->File);
    Target->Device = NULL;
  }
}

VOID
TargetCloseChanged (IN OUT TARGET *Target)
{
  BOOLEAN IsDrive = (Target->Device != NULL) && (Target->Sysfs[0] != '\0');

  // EINVAL: the device cannot have partitions.
  if (IsDrive && (Target->Partition == 0) && (ioctl (Target->File.Descriptor, BLKRRPART) != 0) && (errno != EINVAL)) {
    printf (
      "Linux still has the old partitions of %s (%s). Restart before you use it.\n", Target->Path, strerror (errno));
  }

  TargetClose (Target);
  if (IsDrive) {
    AttributeWrite (Target->Sysfs, "uevent", "change");
  }
}
