/** @file
  A member's Block IO as a BCACHE_DEVICE.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

STATIC UINTN mTransfers;

BOOLEAN
IsTransferring (VOID)
{
  return mTransfers != 0;
}

/** Reads or writes, through an aligned copy where the buffer does not suit the device. **/
STATIC BOOLEAN
Transfer (IN CONST MEMBER *Member, IN BOOLEAN Write, IN UINT64 Offset, IN UINTN Length, IN OUT VOID *Buffer)
{
  EFI_BLOCK_IO_PROTOCOL *BlockIo = Member->BlockIo;
  UINTN Alignment = MAX (BlockIo->Media->IoAlign, 1);
  UINT8 *Spare = NULL;
  VOID *Aligned = Buffer;
  EFI_STATUS Status;

  ASSERT (((Offset | Length) % Member->Device.BlockSize) == 0);
  ASSERT (!Write || !Member->Device.ReadOnly);
  if (Member->Gone) {
    return FALSE;
  }

  if (((UINTN)Buffer & (Alignment - 1)) != 0) {
    Spare = LOG_IF_NULL (AllocatePool (Length + Alignment));
    if (Spare == NULL) {
      return FALSE;
    }

    Aligned = Spare + ((0 - (UINTN)Spare) & (Alignment - 1));
    if (Write) {
      CopyMem (Aligned, Buffer, Length);
    }
  }

  mTransfers++;
  Status = (Write ? BlockIo->WriteBlocks : BlockIo->ReadBlocks) (
    BlockIo, Member->MediaId, Offset / Member->Device.BlockSize, Length, Aligned);
  mTransfers--;
  if (EFI_ERROR (Status)) {
    DEBUG (
      (DEBUG_ERROR,
       LOG_PREFIX "%a: %a of %lu bytes at %lu: %r\n",
       (Member->Name[0] != '\0') ? Member->Name : "probe",
       Write ? "write" : "read",
       (UINT64)Length,
       Offset,
       Status));
  }

  if (Spare != NULL) {
    if (!Write) {
      CopyMem (Buffer, Aligned, Length);
    }

    FreePool (Spare);
  }

  return !EFI_ERROR (Status);
}

/**
  Checks whether a drive that has failed a request is still there, by reading its superblock. If it is not, we stop
  using it, because each further request would wait for a time-out. Always returns FALSE.
**/
STATIC BOOLEAN
NoteFailure (IN OUT MEMBER *Member)
{
  UINT64 Block[SIZE_4KB / sizeof (UINT64)];

  if (Member->Gone || (Member->Name[0] == '\0')) {
    return FALSE;
  }

  if (!Transfer (Member, FALSE, BCACHE_SUPERBLOCK_OFFSET, Member->Device.BlockSize, Block)) {
    Member->Gone = TRUE;
    Say ("%a has stopped answering. Power off and check its connection", Member->Name);
  }

  return FALSE;
}

STATIC VOID
NoteMemberRead (IN CONST MEMBER *Member, IN UINT64 Offset, IN UINTN Length)
{
  DISK *Disk = Member->Reader;

  if (Member == Disk->Head) {
    Offset -= Member->Bcache.DataOffset;
    Disk->BackingBytesRead += Length;
    AddSlowRange (&Disk->Slow, Offset, Offset + Length);
  } else {
    Disk->CacheBytesRead += Length;
  }
}

STATIC BOOLEAN
ReadMember (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  MEMBER *Member = MEMBER_FROM_DEVICE (This);

  if (!Transfer (Member, FALSE, Offset, Length, Buffer)) {
    return NoteFailure (Member);
  }

  if (Member->Reader != NULL) {
    NoteMemberRead (Member, Offset, Length);
  }

  return TRUE;
}

STATIC BOOLEAN
WriteMember (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, CONST VOID *Buffer)
{
  MEMBER *Member = MEMBER_FROM_DEVICE (This);

  Member->Written = TRUE;
  return Transfer (Member, TRUE, Offset, Length, (VOID *)Buffer) || NoteFailure (Member);
}

STATIC BOOLEAN
FlushMember (BCACHE_DEVICE *This)
{
  MEMBER *Member = MEMBER_FROM_DEVICE (This);

  if (!Member->Gone && FlushDrive (&Member->Flusher)) {
    return TRUE;
  }

  DEBUG ((DEBUG_ERROR, LOG_PREFIX "%a: flush failed\n", Member->Name));
  return NoteFailure (Member);
}

VOID
MemberIoInit (IN OUT MEMBER *Member, IN EFI_BLOCK_IO_PROTOCOL *BlockIo)
{
  CONST EFI_BLOCK_IO_MEDIA *Media = BlockIo->Media;

  Member->Signature = MEMBER_SIGNATURE;
  Member->BlockIo = BlockIo;
  Member->MediaId = Media->MediaId;
  Member->Device.Name = Member->Name;
  Member->Device.Size = (Media->LastBlock + 1) * Media->BlockSize;
  Member->Device.BlockSize = Media->BlockSize;
  Member->Device.ReadOnly = Media->ReadOnly;
  Member->Device.Read = ReadMember;
  Member->Device.Write = WriteMember;
  Member->Device.Flush = FlushMember;
}
