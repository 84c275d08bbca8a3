/** @file
  Moves data between a volume and the scratch disk, where the host judges it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "VolumeTest.h"

#define BUFFER_SIZE SIZE_8MB

/// Every other request goes through Block IO 2.
STATIC EFI_STATUS
Access (IN DISK *Volume, IN BOOLEAN Write, IN EFI_LBA Lba, IN UINTN Size, IN OUT VOID *Buffer)
{
  STATIC UINTN Requests;
  EFI_BLOCK_IO2_TOKEN Token;
  EFI_STATUS Status;
  UINT32 MediaId;
  UINTN Index;

  MediaId = Volume->Io->Media->MediaId;
  if (Requests++ % 2 == 0) {
    return (Write ? Volume->Io->WriteBlocks : Volume->Io->ReadBlocks) (Volume->Io, MediaId, Lba, Size, Buffer);
  }

  Status = gBS->CreateEvent (0, TPL_CALLBACK, NULL, NULL, &Token.Event);
  if (EFI_ERROR (Status)) {
    return Status;
  }

  Token.TransactionStatus = EFI_NOT_READY;
  Status =
    (Write ? Volume->Io2->WriteBlocksEx : Volume->Io2->ReadBlocksEx) (Volume->Io2, MediaId, Lba, &Token, Size, Buffer);
  if (!EFI_ERROR (Status)) {
    gBS->WaitForEvent (1, &Token.Event, &Index);
    Status = Token.TransactionStatus;
  }

  gBS->CloseEvent (Token.Event);
  return Status;
}

STATIC EFI_STATUS
CopyOnce (IN DISK *Volume, IN BOOLEAN Write, IN EFI_LBA Lba, IN UINTN Blocks)
{
  EFI_BLOCK_IO_PROTOCOL *Scratch;
  EFI_STATUS Status;
  EFI_LBA Sector;
  UINTN Size;
  VOID *Buffer;

  Scratch = FindScratch ();
  Size = Blocks * Volume->Io->Media->BlockSize;
  if (Scratch == NULL || Volume->Io2 == NULL || Size > BUFFER_SIZE) {
    return EFI_UNSUPPORTED;
  }

  // Exactly the size of the request, so that the heap guard sees an overrun.
  Buffer = AllocatePool (Size);
  if (Buffer == NULL) {
    return EFI_OUT_OF_RESOURCES;
  }

  Sector = Lba * (Volume->Io->Media->BlockSize / Scratch->Media->BlockSize);
  if (Write) {
    Status = Scratch->ReadBlocks (Scratch, Scratch->Media->MediaId, Sector, Size, Buffer);
    if (!EFI_ERROR (Status)) {
      Status = Access (Volume, TRUE, Lba, Size, Buffer);
    }
  } else {
    SetMem (Buffer, Size, 0xEE);
    Status = Access (Volume, FALSE, Lba, Size, Buffer);
    if (!EFI_ERROR (Status)) {
      Status = Scratch->WriteBlocks (Scratch, Scratch->Media->MediaId, Sector, Size, Buffer);
    }
  }

  FreePool (Buffer);
  return Status;
}

EFI_STATUS
DumpVolume (IN DISK *Volume)
{
  STATIC CONST UINTN Sizes[] = { 1, 7, 160, 1280, 2047 };
  EFI_STATUS Status;
  EFI_LBA Lba;
  UINTN Blocks;
  UINTN Turn;

  Status = EFI_SUCCESS;
  for (Lba = 0, Turn = 0; Lba <= Volume->Io->Media->LastBlock && !EFI_ERROR (Status); Lba += Blocks, Turn++) {
    Blocks = (UINTN)MIN (Sizes[Turn % ARRAY_SIZE (Sizes)], Volume->Io->Media->LastBlock + 1 - Lba);
    Status = CopyOnce (Volume, FALSE, Lba, Blocks);
  }

  return Status;
}

EFI_STATUS
CopyBlocks (IN DISK *Volume, IN BOOLEAN Write, IN EFI_LBA Lba, IN UINTN Blocks, IN UINTN Stride)
{
  EFI_STATUS Status;

  do {
    Status = CopyOnce (Volume, Write, Lba, Blocks);
    Lba += Stride;
  } while (!EFI_ERROR (Status) && Stride != 0 && Lba + Blocks <= Volume->Io->Media->LastBlock + 1);

  return Status;
}
