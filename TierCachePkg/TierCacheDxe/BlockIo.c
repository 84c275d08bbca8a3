/** @file
  Block IO and Block IO 2 on a volume.

  Block IO 2 completes each request before it returns. The NVMe driver completes asynchronous
  requests only every 10 ms, which is slower than waiting, for any request that a loader makes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

typedef enum {
  RequestRead,
  RequestWrite,
  RequestFlush
} REQUEST;

/** The order of these checks is the one that the UEFI conformance tests expect. **/
STATIC EFI_STATUS
Validate (IN CONST DISK *Disk, IN REQUEST Request, IN UINT32 MediaId, IN EFI_LBA Lba, IN UINTN Size, IN VOID *Buffer)
{
  CONST EFI_BLOCK_IO_MEDIA *Media = &Disk->Media;

  if (MediaId != Media->MediaId) {
    return EFI_MEDIA_CHANGED;
  }

  if ((Request == RequestWrite) && Media->ReadOnly) {
    return EFI_WRITE_PROTECTED;
  }

  if (Request == RequestFlush) {
    return EFI_SUCCESS;
  }

  if (Buffer == NULL) {
    return EFI_INVALID_PARAMETER;
  }

  if (Size == 0) {
    return EFI_SUCCESS;
  }

  if (Size % Media->BlockSize != 0) {
    return EFI_BAD_BUFFER_SIZE;
  }

  if (
    (Lba > Media->LastBlock) || ((Size / Media->BlockSize) - 1 > Media->LastBlock - Lba) ||
    (((UINTN)Buffer & (Media->IoAlign - 1)) != 0)) {
    return EFI_INVALID_PARAMETER;
  }

  return EFI_SUCCESS;
}

STATIC VOID
SetReader (IN CONST DISK *Disk, IN DISK *Reader OPTIONAL)
{
  Disk->Head->Reader = Reader;
  if (Disk->Cache != NULL) {
    Disk->Cache->Reader = Reader;
  }
}

STATIC EFI_STATUS
Perform (IN DISK *Disk, IN REQUEST Request, IN UINT64 Offset, IN UINTN Size, IN OUT VOID *Buffer)
{
  EFI_TPL OldTpl;
  BCACHE_STATUS Status;

  // A flush has size 0 too. It has nothing to do, since every write was durable when it returned.
  if (Size == 0) {
    return EFI_SUCCESS;
  }

  OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  if (Disk->Blocked) {
    Status = BcacheNotAllowed;
  } else if (Request == RequestWrite) {
    Status = VolumeWrite (&Disk->Volume, Offset, Size, Buffer);
  } else {
    SetReader (Disk, Disk);
    Status = VolumeRead (&Disk->Volume, Offset, Size, Buffer);
    SetReader (Disk, NULL);
  }

  gBS->RestoreTPL (OldTpl);
  if (Status != BcacheOk) {
    DEBUG ((DEBUG_ERROR, LOG_PREFIX "%s: request at %lu: %a\n", Disk->Title, Offset, BcacheStatusName (Status)));
  }

  return (Status == BcacheOk) ? EFI_SUCCESS : EFI_DEVICE_ERROR;
}

STATIC EFI_STATUS
Serve (
  IN DISK *Disk,
  IN REQUEST Request,
  IN UINT32 MediaId,
  IN EFI_LBA Lba,
  IN OUT EFI_BLOCK_IO2_TOKEN *Token OPTIONAL,
  IN UINTN Size,
  IN OUT VOID *Buffer)
{
  EFI_STATUS Status = Validate (Disk, Request, MediaId, Lba, Size, Buffer);

  if (EFI_ERROR (Status)) {
    return Status;
  }

  Status = Perform (Disk, Request, Lba * Disk->Media.BlockSize, Size, Buffer);
  if ((Token == NULL) || (Token->Event == NULL)) {
    return Status;
  }

  Token->TransactionStatus = Status;
  gBS->SignalEvent (Token->Event);
  return EFI_SUCCESS;
}

STATIC EFI_STATUS EFIAPI
Reset (IN EFI_BLOCK_IO_PROTOCOL *This, IN BOOLEAN Extended)
{
  return EFI_SUCCESS;
}

STATIC EFI_STATUS EFIAPI
ReadBlocks (IN EFI_BLOCK_IO_PROTOCOL *This, IN UINT32 MediaId, IN EFI_LBA Lba, IN UINTN Size, OUT VOID *Buffer)
{
  return Serve (CR (This, DISK, BlockIo, DISK_SIGNATURE), RequestRead, MediaId, Lba, NULL, Size, Buffer);
}

STATIC EFI_STATUS EFIAPI
WriteBlocks (IN EFI_BLOCK_IO_PROTOCOL *This, IN UINT32 MediaId, IN EFI_LBA Lba, IN UINTN Size, IN VOID *Buffer)
{
  return Serve (CR (This, DISK, BlockIo, DISK_SIGNATURE), RequestWrite, MediaId, Lba, NULL, Size, Buffer);
}

STATIC EFI_STATUS EFIAPI
FlushBlocks (IN EFI_BLOCK_IO_PROTOCOL *This)
{
  return Serve (CR (This, DISK, BlockIo, DISK_SIGNATURE), RequestFlush, This->Media->MediaId, 0, NULL, 0, NULL);
}

STATIC EFI_STATUS EFIAPI
ResetEx (IN EFI_BLOCK_IO2_PROTOCOL *This, IN BOOLEAN Extended)
{
  return EFI_SUCCESS;
}

STATIC EFI_STATUS EFIAPI
ReadBlocksEx (
  IN EFI_BLOCK_IO2_PROTOCOL *This,
  IN UINT32 MediaId,
  IN EFI_LBA Lba,
  IN OUT EFI_BLOCK_IO2_TOKEN *Token,
  IN UINTN Size,
  OUT VOID *Buffer)
{
  return Serve (CR (This, DISK, BlockIo2, DISK_SIGNATURE), RequestRead, MediaId, Lba, Token, Size, Buffer);
}

STATIC EFI_STATUS EFIAPI
WriteBlocksEx (
  IN EFI_BLOCK_IO2_PROTOCOL *This,
  IN UINT32 MediaId,
  IN EFI_LBA Lba,
  IN OUT EFI_BLOCK_IO2_TOKEN *Token,
  IN UINTN Size,
  IN VOID *Buffer)
{
  return Serve (CR (This, DISK, BlockIo2, DISK_SIGNATURE), RequestWrite, MediaId, Lba, Token, Size, Buffer);
}

STATIC EFI_STATUS EFIAPI
FlushBlocksEx (IN EFI_BLOCK_IO2_PROTOCOL *This, IN OUT EFI_BLOCK_IO2_TOKEN *Token)
{
  return Serve (CR (This, DISK, BlockIo2, DISK_SIGNATURE), RequestFlush, This->Media->MediaId, 0, Token, 0, NULL);
}

VOID
BlockIoInit (IN OUT DISK *Disk)
{
  CONST BCACHE_MEMBER *Backing = Disk->Volume.Backing;
  EFI_BLOCK_IO_MEDIA *Media = &Disk->Media;

  // A caller that still holds an earlier view of this disk is told that it changed.
  Media->MediaId++;
  Media->MediaPresent = TRUE;
  Media->ReadOnly = !VolumeIsWritable (&Disk->Volume);
  Media->BlockSize = Backing->BlockSize;
  Media->LastBlock = (Backing->VolumeSize / Backing->BlockSize) - 1;
  Media->IoAlign = MAX (Disk->Head->BlockIo->Media->IoAlign, 1);

  // The boot manager makes options for whole disks only.
  Media->LogicalPartition = Disk->Volume.Verdict == VerdictSalvage;
  Media->LogicalBlocksPerPhysicalBlock = Media->LogicalPartition ? 0 : 1;

  Disk->BlockIo.Revision = EFI_BLOCK_IO_PROTOCOL_REVISION3;
  Disk->BlockIo.Media = Media;
  Disk->BlockIo.Reset = Reset;
  Disk->BlockIo.ReadBlocks = ReadBlocks;
  Disk->BlockIo.WriteBlocks = WriteBlocks;
  Disk->BlockIo.FlushBlocks = FlushBlocks;

  Disk->BlockIo2.Media = Media;
  Disk->BlockIo2.Reset = ResetEx;
  Disk->BlockIo2.ReadBlocksEx = ReadBlocksEx;
  Disk->BlockIo2.WriteBlocksEx = WriteBlocksEx;
  Disk->BlockIo2.FlushBlocksEx = FlushBlocksEx;
}
