/** @file
  TimeReads MEMBER_BLOCKS MEMBER_OFFSET BYTES SPAN: times random reads of a volume beside such reads of a member.

  The member is the drive with that many blocks, and it holds the volume's first SPAN bytes from that offset on.
  Each line is one round: the volume's ticks, then the member's.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Uefi.h>

#include <Guid/TierCacheVolume.h>
#include <Library/BaseLib.h>
#include <Library/BaseMemoryLib.h>
#include <Library/DevicePathLib.h>
#include <Library/MemoryAllocationLib.h>
#include <Library/UefiBootServicesTableLib.h>
#include <Library/UefiLib.h>
#include <Protocol/BlockIo.h>
#include <Protocol/ShellParameters.h>

#define ROUNDS          101
#define READS_PER_ROUND 32

typedef enum {
  SideVolume,
  SideMember,
  SideCount
} SIDE;

STATIC BOOLEAN
IsVolume (IN EFI_HANDLE Handle)
{
  EFI_DEVICE_PATH_PROTOCOL *Node = DevicePathFromHandle (Handle);

  while (!IsDevicePathEnd (NextDevicePathNode (Node))) {
    Node = NextDevicePathNode (Node);
  }

  return (DevicePathType (Node) == HARDWARE_DEVICE_PATH) && (DevicePathSubType (Node) == HW_VENDOR_DP) &&
         CompareGuid (&((VENDOR_DEVICE_PATH *)Node)->Guid, &gTierCacheVolumeGuid);
}

STATIC VOID
FindDisks (IN UINT64 MemberBlocks, OUT EFI_BLOCK_IO_PROTOCOL **Disks)
{
  EFI_BLOCK_IO_PROTOCOL *Disk;
  EFI_HANDLE *Handles;
  UINTN Count;

  if (EFI_ERROR (gBS->LocateHandleBuffer (ByProtocol, &gEfiBlockIoProtocolGuid, NULL, &Count, &Handles))) {
    return;
  }

  while (Count-- > 0) {
    gBS->HandleProtocol (Handles[Count], &gEfiBlockIoProtocolGuid, (VOID **)&Disk);
    if (IsVolume (Handles[Count])) {
      Disks[SideVolume] = Disk;
    } else if (Disk->Media->LastBlock + 1 == MemberBlocks) {
      Disks[SideMember] = Disk;
    }
  }

  FreePool (Handles);
}

STATIC EFI_STATUS
TimeRound (IN EFI_BLOCK_IO_PROTOCOL **Disks, IN CONST UINT64 *Offsets, IN UINTN Size, IN UINT64 Span, IN VOID *Buffer)
{
  STATIC UINT64 Random = 1;
  UINT64 Ticks[SideCount] = { 0, 0 };
  EFI_BLOCK_IO_PROTOCOL *Disk;
  EFI_STATUS Status;
  UINT64 Start;
  EFI_LBA Lba;
  UINTN Read;

  for (Read = 0; Read < (UINTN)SideCount * READS_PER_ROUND; Read++) {
    Disk = Disks[Read % SideCount];
    Random = (Random * 6364136223846793005ULL) + 1442695040888963407ULL;
    Lba = (Offsets[Read % SideCount] + ((Random >> 32) % (Span / Size) * Size)) / Disk->Media->BlockSize;
    Start = AsmReadTsc ();
    Status = Disk->ReadBlocks (Disk, Disk->Media->MediaId, Lba, Size, Buffer);
    Ticks[Read % SideCount] += AsmReadTsc () - Start;
    if (EFI_ERROR (Status)) {
      return Status;
    }
  }

  Print (L"round: %lu %lu\n", Ticks[SideVolume], Ticks[SideMember]);
  return EFI_SUCCESS;
}

EFI_STATUS EFIAPI
TimeReadsMain (IN EFI_HANDLE Image, IN EFI_SYSTEM_TABLE *SystemTable)
{
  EFI_SHELL_PARAMETERS_PROTOCOL *Shell;
  EFI_BLOCK_IO_PROTOCOL *Disks[SideCount] = { NULL, NULL };
  UINT64 Offsets[SideCount] = { 0, 0 };
  EFI_STATUS Status = EFI_SUCCESS;
  VOID *Buffer;
  UINTN Size;
  UINT64 Span;
  UINTN Round;

  if (
    EFI_ERROR (gBS->HandleProtocol (Image, &gEfiShellParametersProtocolGuid, (VOID **)&Shell)) || (Shell->Argc != 5)) {
    return EFI_INVALID_PARAMETER;
  }

  FindDisks (StrDecimalToUint64 (Shell->Argv[1]), Disks);
  Offsets[SideMember] = StrDecimalToUint64 (Shell->Argv[2]);
  Size = StrDecimalToUintn (Shell->Argv[3]);
  Span = StrDecimalToUint64 (Shell->Argv[4]);
  if ((Disks[SideVolume] == NULL) || (Disks[SideMember] == NULL) || (Size == 0) || (Span < Size)) {
    return EFI_NOT_FOUND;
  }

  Buffer = AllocatePages (EFI_SIZE_TO_PAGES (Size));
  if (Buffer == NULL) {
    return EFI_OUT_OF_RESOURCES;
  }

  for (Round = 0; (Round < ROUNDS) && !EFI_ERROR (Status); Round++) {
    Status = TimeRound (Disks, Offsets, Size, Span, Buffer);
  }

  FreePages (Buffer, EFI_SIZE_TO_PAGES (Size));
  return Status;
}
