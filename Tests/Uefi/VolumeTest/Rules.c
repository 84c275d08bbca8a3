/** @file
  What the UEFI specification and its conformance tests demand of Block IO and Block IO 2.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "VolumeTest.h"

#define UNTOUCHED EFI_NOT_STARTED

typedef enum {
  ViaBlockIo,
  ViaNoToken,
  ViaNoEvent,
  ViaEvent,
  ViaCount
} VIA;

typedef struct {
  CONST CHAR8 *Name;
  UINT32 MediaId;
  EFI_LBA Lba;
  UINTN Size;
  VOID *Buffer;
  EFI_STATUS Expected;
} REQUEST;

STATIC UINTN mChecks;
STATIC UINTN mFailures;

STATIC VOID
Check (IN BOOLEAN Holds, IN CONST CHAR8 *Rule)
{
  mChecks++;
  if (!Holds) {
    mFailures++;
    Print (L"broken: %a\n", Rule);
  }
}

STATIC VOID
CheckRequest (IN DISK *Volume, IN CONST REQUEST *Request, IN BOOLEAN Write, IN VIA Via, IN EFI_EVENT Event)
{
  EFI_BLOCK_IO2_TOKEN Token;
  EFI_STATUS Status;
  EFI_TPL Tpl;
  BOOLEAN Allowed;
  UINTN Index;

  Token.Event = Via == ViaEvent ? Event : NULL;
  Token.TransactionStatus = UNTOUCHED;

  // File systems call at this level, where a driver cannot wait for an event.
  Tpl = gBS->RaiseTPL (TPL_CALLBACK);
  if (Via == ViaBlockIo) {
    Status = (Write ? Volume->Io->WriteBlocks : Volume->Io->ReadBlocks) (
      Volume->Io, Request->MediaId, Request->Lba, Request->Size, Request->Buffer);
  } else {
    Status = (Write ? Volume->Io2->WriteBlocksEx : Volume->Io2->ReadBlocksEx) (
      Volume->Io2, Request->MediaId, Request->Lba, Via == ViaNoToken ? NULL : &Token, Request->Size, Request->Buffer);
  }

  gBS->RestoreTPL (Tpl);

  Allowed = (BOOLEAN)(Status == Request->Expected);
  if (Write && Volume->Io->Media->ReadOnly && Request->Expected != EFI_MEDIA_CHANGED) {
    // The specification leaves the order of the other errors open.
    Allowed = (BOOLEAN)(Status == EFI_WRITE_PROTECTED || (Allowed && (EFI_ERROR (Status) || Request->Size == 0)));
  }

  Check (Allowed, Request->Name);
  if (!Allowed) {
    Print (L"  %a, way %d: %r\n", Write ? "write" : "read", Via, Status);
  }

  if (Via == ViaEvent && EFI_ERROR (Status)) {
    Check (gBS->CheckEvent (Event) == EFI_NOT_READY, "a refused request does not signal its token");
  } else if (Via == ViaEvent) {
    gBS->WaitForEvent (1, &Event, &Index);
    Check (Token.TransactionStatus == EFI_SUCCESS, "a finished request reports through its token");
  }
}

STATIC VOID
CheckRequests (IN DISK *Volume, IN UINT8 *Buffer, IN EFI_EVENT Event)
{
  CONST UINT32 Id = Volume->Io->Media->MediaId;
  CONST UINTN Block = Volume->Io->Media->BlockSize;
  CONST EFI_LBA Last = Volume->Io->Media->LastBlock;
  CONST EFI_STATUS Unaligned = Volume->Io->Media->IoAlign > 1 ? EFI_INVALID_PARAMETER : EFI_SUCCESS;
  CONST REQUEST Requests[] = {
    { "the first blocks", Id, 0, 2 * Block, Buffer, EFI_SUCCESS },
    { "the last block", Id, Last, Block, Buffer, EFI_SUCCESS },
    { "no bytes", Id, 0, 0, Buffer, EFI_SUCCESS },
    { "an odd address", Id, 0, 2 * Block, Buffer + 1, Unaligned },
    { "a wrong media ID", Id + 1, 0, Block, Buffer, EFI_MEDIA_CHANGED },
    { "a wrong media ID and no bytes", Id + 1, 0, 0, Buffer, EFI_MEDIA_CHANGED },
    { "a wrong media ID and everything else wrong", Id - 1, Last + 1, 1, NULL, EFI_MEDIA_CHANGED },
    { "less than a block", Id, 0, Block - 1, Buffer, EFI_BAD_BUFFER_SIZE },
    { "a block and a half", Id, 0, Block + Block / 2, Buffer, EFI_BAD_BUFFER_SIZE },
    { "no buffer", Id, 0, Block, NULL, EFI_INVALID_PARAMETER },
    { "past the end", Id, Last + 1, Block, Buffer, EFI_INVALID_PARAMETER },
    { "across the end", Id, Last, 2 * Block, Buffer, EFI_INVALID_PARAMETER },
    { "a block number that wraps", Id, MAX_UINT64, 2 * Block, Buffer, EFI_INVALID_PARAMETER },
    { "a byte offset that wraps", Id, BIT55, Block, Buffer, EFI_INVALID_PARAMETER },
    { "a size that wraps", Id, 2, 0 - Block, Buffer, EFI_INVALID_PARAMETER },
  };
  UINTN Index;
  VIA Via;

  for (Index = 0; Index < ARRAY_SIZE (Requests); Index++) {
    for (Via = ViaBlockIo; Via < ViaCount; Via++) {
      // The write puts back what the read fetched.
      CheckRequest (Volume, &Requests[Index], FALSE, Via, Event);
      CheckRequest (Volume, &Requests[Index], TRUE, Via, Event);
    }
  }
}

STATIC VOID
CheckFlush (IN DISK *Volume, IN EFI_EVENT Event)
{
  EFI_BLOCK_IO2_TOKEN Token;
  EFI_STATUS Status;
  UINTN Index;

  Check (Volume->Io->FlushBlocks (Volume->Io) == EFI_SUCCESS || Volume->Io->Media->ReadOnly, "flush");
  Check (
    Volume->Io2->FlushBlocksEx (Volume->Io2, NULL) == EFI_SUCCESS || Volume->Io->Media->ReadOnly, "blocking flush");

  Token.Event = Event;
  Token.TransactionStatus = UNTOUCHED;
  Status = Volume->Io2->FlushBlocksEx (Volume->Io2, &Token);
  if (!EFI_ERROR (Status)) {
    gBS->WaitForEvent (1, &Event, &Index);
    Status = Token.TransactionStatus;
  }

  Check (Status == EFI_SUCCESS || (Status == EFI_WRITE_PROTECTED && Volume->Io->Media->ReadOnly), "flush with a token");
}

EFI_STATUS
CheckRules (IN DISK *Volume)
{
  EFI_BLOCK_IO_MEDIA *Media;
  EFI_EVENT Event;
  UINT8 *Buffer;

  if (Volume->Io2 == NULL || EFI_ERROR (gBS->CreateEvent (0, TPL_CALLBACK, NULL, NULL, &Event))) {
    return EFI_UNSUPPORTED;
  }

  Media = Volume->Io->Media;
  Check (Media->MediaPresent && !Media->RemovableMedia && !Media->LogicalPartition, "a fixed, whole disk");
  Check ((Media->IoAlign & (Media->IoAlign - 1)) == 0, "the alignment is 0 or a power of two");
  Check (CompareMem (Media, Volume->Io2->Media, sizeof (*Media)) == 0, "both protocols describe the same medium");
  Check (Volume->Io->Reset (Volume->Io, FALSE) == EFI_SUCCESS, "reset");
  Check (Volume->Io2->Reset (Volume->Io2, TRUE) == EFI_SUCCESS, "extended reset");

  Buffer = AllocatePages (3);
  CheckRequests (Volume, Buffer, Event);
  CheckFlush (Volume, Event);
  FreePages (Buffer, 3);
  gBS->CloseEvent (Event);

  Print (L"checks: %lu\n", mChecks);
  return mFailures == 0 ? EFI_SUCCESS : EFI_PROTOCOL_ERROR;
}
