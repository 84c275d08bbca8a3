/** @file
  GUID partition tables, as chapter 5 of the UEFI specification defines them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Gpt.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>
#include <stdlib.h>

#define GPT_REVISION        0x10000
#define GPT_MIN_HEADER_SIZE OFFSET_OF (GPT_HEADER, Rest)
#define GPT_ARRAY_LBA       2

#define MBR_RECORDS_OFFSET   446
#define MBR_RECORD_COUNT     4
#define MBR_SIGNATURE_OFFSET 510
#define MBR_SIGNATURE        "\x55\xAA"
#define MBR_TYPE_PROTECTIVE  0xEE

//
// A first usable block below this only marks the end of the table (sgdisk, parted), and so moves with
// the table. One above it is an alignment (fdisk), and stays where it is on the medium. Telling them apart
// by value lets a move be undone exactly, with nothing stored.
//
#define FIRST_USABLE_THRESHOLD (256 * SIZE_1KB)

typedef struct {
  UINT8 Boot;
  UINT8 FirstChs[3];
  UINT8 Type;
  UINT8 LastChs[3];
  UINT32 FirstLba;
  UINT32 BlockCount;
} MBR_RECORD;

/// Where each byte of a GUID's spelling is stored.
STATIC CONST UINT8 mGuidOrder[GUID_SIZE] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };

STATIC UINT32
Crc32 (IN CONST VOID *Data, IN UINTN Length)
{
  UINT32 Crc = MAX_UINT32;

  for (UINTN Index = 0; Index < Length; Index++) {
    Crc ^= ((CONST UINT8 *)Data)[Index];
    for (UINTN Bit = 0; Bit < 8; Bit++) {
      Crc = (Crc >> 1) ^ (((Crc & 1) != 0) ? 0xEDB88320U : 0);
    }
  }

  return ~Crc;
}

STATIC UINT32
HeaderCrc (IN CONST GPT_HEADER *Header)
{
  GPT_HEADER Copy = *Header;

  Copy.HeaderCrc = 0;
  return Crc32 (&Copy, Copy.HeaderSize);
}

STATIC UINT64
ArraySize (IN CONST GPT_HEADER *Header)
{
  return (UINT64)Header->EntryCount * Header->EntrySize;
}

STATIC UINT64
ArrayBlocks (IN CONST GPT_HEADER *Header, IN UINT32 BlockSize)
{
  return (ArraySize (Header) + BlockSize - 1) / BlockSize;
}

STATIC GPT_ENTRY *
EntryAt (IN CONST GPT *Table, IN UINT32 Index)
{
  return (GPT_ENTRY *)((UINT8 *)Table->Array + (UINTN)Index * Table->Header.EntrySize);
}

STATIC VOID
Seal (IN OUT GPT *Table)
{
  Table->Header.ArrayCrc = Crc32 (Table->Array, ArraySize (&Table->Header));
  Table->Header.HeaderCrc = HeaderCrc (&Table->Header);
}

BOOLEAN
GptHasMbrSignature (IN CONST UINT8 *Mbr)
{
  return CompareMem (Mbr + MBR_SIGNATURE_OFFSET, MBR_SIGNATURE, 2) == 0;
}

GPT_STATUS
GptCheckMbr (IN CONST UINT8 *Mbr)
{
  MBR_RECORD Records[MBR_RECORD_COUNT];
  BOOLEAN Protective = FALSE;
  BOOLEAN Other = FALSE;

  if (!GptHasMbrSignature (Mbr)) {
    return GptAbsent;
  }

  CopyMem (Records, Mbr + MBR_RECORDS_OFFSET, sizeof (Records));
  for (UINTN Index = 0; Index < MBR_RECORD_COUNT; Index++) {
    if ((Records[Index].Type == MBR_TYPE_PROTECTIVE) && (Records[Index].FirstLba == 1)) {
      Protective = TRUE;
    } else if (Records[Index].Type != 0) {
      Other = TRUE;
    }
  }

  if (Protective) {
    return Other ? GptHybrid : GptOk;
  }

  return Other ? GptMbrOnly : GptAbsent;
}

BOOLEAN
GptIsPiece (IN CONST BCACHE_DEVICE *Device, IN CONST UINT8 *Block)
{
  GPT_ENTRY Entry;

  if (CompareMem (Block, GPT_SIGNATURE, strlen (GPT_SIGNATURE)) == 0) {
    return TRUE;
  }

  for (UINTN Offset = 0; Offset < Device->BlockSize; Offset += sizeof (Entry)) {
    CopyMem (&Entry, Block + Offset, sizeof (Entry));
    if (
      !IsZeroBuffer (&Entry, sizeof (Entry)) &&
      (IsZeroBuffer (Entry.Type, GUID_SIZE) || (Entry.FirstLba == 0) || (Entry.FirstLba > Entry.LastLba) ||
       (Entry.LastLba >= Device->Size / Device->BlockSize))) {
      return FALSE;
    }
  }

  return TRUE;
}

/** Looks for the header where the other common sector size puts it. **/
STATIC BOOLEAN
HasOtherSectorSize (IN BCACHE_DEVICE *Device)
{
  UINT8 Start[2 * MAX_BLOCK_SIZE];
  UINTN Offset = (Device->BlockSize == BCACHE_SECTOR_SIZE) ? SIZE_4KB : BCACHE_SECTOR_SIZE;

  return (Device->Size >= sizeof (Start)) && Device->Read (Device, 0, sizeof (Start), Start) &&
         (CompareMem (Start + Offset, GPT_SIGNATURE, strlen (GPT_SIGNATURE)) == 0);
}

GPT_STATUS
GptReadHeader (IN BCACHE_DEVICE *Device, IN UINT64 Lba, OUT GPT_HEADER *Header)
{
  ZeroMem (Header, sizeof (*Header));
  if (!ReadOrRefuse (Device, Lba * Device->BlockSize, Device->BlockSize, Header)) {
    return GptUnreadable;
  }

  if (CompareMem (Header->Signature, GPT_SIGNATURE, sizeof (Header->Signature)) != 0) {
    return GptAbsent;
  }

  if (
    (Header->Revision != GPT_REVISION) || (Header->HeaderSize < GPT_MIN_HEADER_SIZE) ||
    (Header->HeaderSize > Device->BlockSize) || (Header->HeaderCrc != HeaderCrc (Header)) || (Header->OwnLba != Lba) ||
    (Header->EntrySize < sizeof (GPT_ENTRY)) || (Header->EntrySize % sizeof (GPT_ENTRY) != 0) ||
    (Header->EntryCount == 0)) {
    return GptDamaged;
  }

  return (ArraySize (Header) > GPT_MAX_ARRAY_SIZE) ? GptTooLarge : GptOk;
}

STATIC GPT_STATUS
ReadArray (IN BCACHE_DEVICE *Device, IN CONST GPT_HEADER *Header, OUT VOID *Array)
{
  UINT64 Blocks = ArrayBlocks (Header, Device->BlockSize);
  UINT64 DeviceCount = Device->Size / Device->BlockSize;

  if (
    (Header->ArrayLba < GPT_ARRAY_LBA) || (Header->ArrayLba >= DeviceCount) ||
    (Blocks > DeviceCount - Header->ArrayLba)) {
    return GptDamaged;
  }

  if (!ReadOrRefuse (Device, Header->ArrayLba * Device->BlockSize, Blocks * Device->BlockSize, Array)) {
    return GptUnreadable;
  }

  return (Crc32 (Array, ArraySize (Header)) == Header->ArrayCrc) ? GptOk : GptDamaged;
}

/** Tells whether both copies of the table, and the partitions, keep out of each other's way. **/
STATIC BOOLEAN
IsLaidOutSanely (IN CONST GPT *Table)
{
  CONST GPT_HEADER *Header = &Table->Header;
  UINT64 Blocks = ArrayBlocks (Header, Table->BlockSize);

  if (
    (Header->FirstUsableLba < Header->ArrayLba + Blocks) || (Header->FirstUsableLba > Header->LastUsableLba) ||
    (Header->LastUsableLba >= Table->BlockCount - 1 - Blocks)) {
    return FALSE;
  }

  for (UINT32 Index = 0; Index < Header->EntryCount; Index++) {
    CONST GPT_ENTRY *Entry = GptEntry (Table, Index);

    if (Entry == NULL) {
      continue;
    }

    if (
      (Entry->FirstLba < Header->FirstUsableLba) || (Entry->FirstLba > Entry->LastLba) ||
      (Entry->LastLba > Header->LastUsableLba)) {
      return FALSE;
    }

    for (UINT32 Earlier = 0; Earlier < Index; Earlier++) {
      CONST GPT_ENTRY *Other = GptEntry (Table, Earlier);

      if ((Other != NULL) && (Other->FirstLba <= Entry->LastLba) && (Entry->FirstLba <= Other->LastLba)) {
        return FALSE;
      }
    }
  }

  return TRUE;
}

GPT_STATUS
GptRead (IN BCACHE_DEVICE *Device, OUT GPT *Table)
{
  GPT_STATUS MbrStatus;
  GPT_STATUS Status;

  ZeroMem (Table, sizeof (*Table));
  Table->BlockSize = Device->BlockSize;
  Table->BlockCount = Device->Size / Device->BlockSize;
  if (!ReadOrRefuse (Device, 0, Device->BlockSize, Table->Mbr)) {
    return GptUnreadable;
  }

  MbrStatus = GptCheckMbr (Table->Mbr);
  if ((MbrStatus == GptMbrOnly) || (MbrStatus == GptHybrid)) {
    return MbrStatus;
  }

  Status = GptReadHeader (Device, 1, &Table->Header);
  if ((Status == GptUnreadable) || ((Status == GptAbsent) && (MbrStatus == GptAbsent))) {
    return Status;
  }

  if ((Status == GptAbsent) && HasOtherSectorSize (Device)) {
    return GptOtherSectorSize;
  }

  if ((Status == GptTooLarge) && (MbrStatus == GptOk)) {
    return Status;
  }

  if ((Status != GptOk) || (MbrStatus != GptOk)) {
    return GptDamaged;
  }

  Status = ReadArray (Device, &Table->Header, Table->Array);
  return ((Status == GptOk) && !IsLaidOutSanely (Table)) ? GptDamaged : Status;
}

BOOLEAN
GptHasAnyTable (IN BCACHE_DEVICE *Device)
{
  GPT *Table = AllocateOrExit (sizeof (*Table));
  GPT_STATUS Status = GptRead (Device, Table);

  free (Table);
  return (Status == GptOk) || (Status == GptMbrOnly) || (Status == GptHybrid);
}

GPT_STATUS
GptCheckBackup (IN BCACHE_DEVICE *Device, IN CONST GPT *Table)
{
  CONST GPT_HEADER *Primary = &Table->Header;
  GPT_HEADER Backup;
  GPT_STATUS Status;
  VOID *Array;

  Status = GptReadHeader (Device, Table->BlockCount - 1, &Backup);
  if (Status != GptOk) {
    return Status;
  }

  if (
    (Primary->AlternateLba != Backup.OwnLba) || (Backup.AlternateLba != 1) ||
    (Backup.FirstUsableLba != Primary->FirstUsableLba) || (Backup.LastUsableLba != Primary->LastUsableLba) ||
    (CompareMem (Backup.DiskGuid, Primary->DiskGuid, GUID_SIZE) != 0) || (Backup.EntryCount != Primary->EntryCount) ||
    (Backup.EntrySize != Primary->EntrySize) || (Backup.ArrayCrc != Primary->ArrayCrc)) {
    return GptDamaged;
  }

  Array = AllocateOrExit (GPT_MAX_ARRAY_SIZE);
  Status = ReadArray (Device, &Backup, Array);
  free (Array);
  return Status;
}

BOOLEAN
GptRequire (IN GPT_STATUS Status, IN CONST CHAR8 *Subject)
{
  switch (Status) {
    case GptAbsent:
      return REFUSE (
        "%s has no GPT. Name the whole disk, not a partition; `tiercache create` makes an empty volume.", Subject);
    case GptMbrOnly:
      return REFUSE ("%s has an MBR partition table. Convert it to GPT first, with `sgdisk --mbrtogpt`.", Subject);
    case GptHybrid:
      return REFUSE ("%s has a hybrid MBR. Replace that with a protective one first: in gdisk, x, n, w.", Subject);
    case GptDamaged:
      return REFUSE ("%s has a damaged GPT. Examine it with `sgdisk --verify`, and repair it with gdisk.", Subject);
    case GptTooLarge:
      return REFUSE (
        "%s has a GPT with room for more than 1,024 entries, which is the most that TierCache takes. Shrink it with "
        "`sgdisk --resize-table=128`.",
        Subject);
    case GptOtherSectorSize:
      return REFUSE (
        "%s was set up with sectors of another size than it shows now, as happens in some USB enclosures. Do not "
        "repair it. Connect it as it was connected then.",
        Subject);
    default:
      return Status == GptOk;
  }
}

CONST GPT_ENTRY *
GptEntry (IN CONST GPT *Table, IN UINT32 Index)
{
  CONST GPT_ENTRY *Entry = EntryAt (Table, Index);

  return IsZeroBuffer (Entry->Type, GUID_SIZE) ? NULL : Entry;
}

UINT64
GptPrimarySize (IN CONST GPT_HEADER *Header, IN UINT32 BlockSize)
{
  return (GPT_ARRAY_LBA + ArrayBlocks (Header, BlockSize)) * BlockSize;
}

UINT64
GptDataStart (IN CONST GPT *Table)
{
  UINT64 Lba = Table->Header.LastUsableLba;

  for (UINT32 Index = 0; Index < Table->Header.EntryCount; Index++) {
    CONST GPT_ENTRY *Entry = GptEntry (Table, Index);

    if (Entry != NULL) {
      Lba = MIN (Lba, Entry->FirstLba);
    }
  }

  return Lba * Table->BlockSize;
}

/** Follows a change of size, unless the record did not give the size before: some always say "all". **/
STATIC VOID
ResizeMbr (IN OUT UINT8 *Mbr, IN UINT64 OldCount, IN UINT64 NewCount)
{
  MBR_RECORD Records[MBR_RECORD_COUNT];

  CopyMem (Records, Mbr + MBR_RECORDS_OFFSET, sizeof (Records));
  for (UINTN Index = 0; Index < MBR_RECORD_COUNT; Index++) {
    if ((Records[Index].Type == MBR_TYPE_PROTECTIVE) && (Records[Index].BlockCount == MIN (OldCount - 1, MAX_UINT32))) {
      Records[Index].BlockCount = (UINT32)MIN (NewCount - 1, MAX_UINT32);
    }
  }

  CopyMem (Mbr + MBR_RECORDS_OFFSET, Records, sizeof (Records));
}

VOID
GptMove (IN OUT GPT *Table, IN INT64 Bytes)
{
  GPT_HEADER *Header = &Table->Header;
  UINT64 Blocks = (UINT64)(Bytes / Table->BlockSize); // Wraps, so that adding it subtracts.
  INT64 FirstByte = (INT64)(Header->FirstUsableLba * Table->BlockSize);
  UINT64 TableEnd = GptPrimarySize (Header, Table->BlockSize) / Table->BlockSize;

  ResizeMbr (Table->Mbr, Table->BlockCount, Table->BlockCount + Blocks);
  Table->BlockCount += Blocks;
  Header->AlternateLba = Table->BlockCount - 1;
  Header->ArrayLba = GPT_ARRAY_LBA;
  Header->LastUsableLba += Blocks;
  for (UINT32 Index = 0; Index < Header->EntryCount; Index++) {
    if (GptEntry (Table, Index) != NULL) {
      EntryAt (Table, Index)->FirstLba += Blocks;
      EntryAt (Table, Index)->LastLba += Blocks;
    }
  }

  if (FirstByte >= FIRST_USABLE_THRESHOLD) {
    Header->FirstUsableLba = (FirstByte + Bytes >= FIRST_USABLE_THRESHOLD) ? Header->FirstUsableLba + Blocks : TableEnd;
  }

  Header->FirstUsableLba = MIN (Header->FirstUsableLba, GptDataStart (Table) / Table->BlockSize);
  Seal (Table);
}

VOID
GptCreate (OUT GPT *Table, IN CONST BCACHE_DEVICE *Device, IN CONST UINT8 *Guid)
{
  GPT_HEADER *Header = &Table->Header;
  UINT64 Count = Device->Size / Device->BlockSize;
  MBR_RECORD Record = {
    0, { 0, 2, 0 }, MBR_TYPE_PROTECTIVE, { 0xFF, 0xFF, 0xFF }, 1, (UINT32)MIN (Count - 1, MAX_UINT32)
  };

  ZeroMem (Table, sizeof (*Table));
  Table->BlockSize = Device->BlockSize;
  Table->BlockCount = Count;
  CopyMem (Table->Mbr + MBR_RECORDS_OFFSET, &Record, sizeof (Record));
  CopyMem (Table->Mbr + MBR_SIGNATURE_OFFSET, MBR_SIGNATURE, 2);

  CopyMem (Header->Signature, GPT_SIGNATURE, sizeof (Header->Signature));
  CopyMem (Header->DiskGuid, Guid, GUID_SIZE);
  Header->Revision = GPT_REVISION;
  Header->HeaderSize = GPT_MIN_HEADER_SIZE;
  Header->OwnLba = 1;
  Header->AlternateLba = Count - 1;
  Header->ArrayLba = GPT_ARRAY_LBA;
  Header->EntrySize = sizeof (GPT_ENTRY);
  Header->EntryCount = GPT_USUAL_ARRAY_SIZE / sizeof (GPT_ENTRY);
  Header->FirstUsableLba = GPT_ARRAY_LBA + ArrayBlocks (Header, Device->BlockSize);
  Header->LastUsableLba = Count - Header->FirstUsableLba;
  Seal (Table);
}

VOID
GptSetEntry (
  IN OUT GPT *Table,
  IN UINT32 Index,
  IN CONST CHAR8 *Type,
  IN CONST UINT8 *Guid,
  IN CONST CHAR8 *Name,
  IN UINT64 Start,
  IN UINT64 End)
{
  GPT_ENTRY *Entry = EntryAt (Table, Index);

  for (UINTN Byte = 0; Byte < GUID_SIZE; Byte++, Type += 2) {
    Type += (*Type == '-') ? 1 : 0;
    Entry->Type[mGuidOrder[Byte]] = (UINT8)strtoul ((CHAR8[]){ Type[0], Type[1], '\0' }, NULL, 16);
  }

  for (UINTN Letter = 0; (Letter < GPT_NAME_LENGTH) && (Name[Letter] != '\0'); Letter++) {
    Entry->Name[Letter] = (UINT8)Name[Letter];
  }

  CopyMem (Entry->Guid, Guid, GUID_SIZE);
  Entry->FirstLba = Start / Table->BlockSize;
  Entry->LastLba = End / Table->BlockSize - 1;
  Seal (Table);
}

UINT8 *
GptLayOutPrimary (IN CONST GPT *Table)
{
  UINTN BlockSize = Table->BlockSize;
  UINTN Size = GptPrimarySize (&Table->Header, Table->BlockSize);
  UINT8 *Bytes = AllocateOrExit (Size);

  CopyMem (Bytes, Table->Mbr, BlockSize);
  CopyMem (Bytes + BlockSize, &Table->Header, BlockSize);
  CopyMem (Bytes + GPT_ARRAY_LBA * BlockSize, Table->Array, Size - GPT_ARRAY_LBA * BlockSize);
  return Bytes;
}

VOID
GptPlanBackup (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN CONST GPT *Table)
{
  GPT_HEADER Backup = Table->Header;
  UINT64 Blocks = ArrayBlocks (&Backup, Table->BlockSize);

  Backup.OwnLba = Table->BlockCount - 1;
  Backup.AlternateLba = 1;
  Backup.ArrayLba = Backup.OwnLba - Blocks;
  Backup.HeaderCrc = HeaderCrc (&Backup);
  PlanWrite (Plan, Device, Backup.OwnLba * Table->BlockSize, Table->BlockSize, &Backup);
  PlanBarrier (Plan);
  PlanWrite (Plan, Device, Backup.ArrayLba * Table->BlockSize, Blocks * Table->BlockSize, Table->Array);
}

VOID
GptGuidText (IN CONST UINT8 *Guid, OUT CHAR8 *Text)
{
  for (UINTN Byte = 0; Byte < GUID_SIZE; Byte++, Text += 2) {
    if ((Byte == 4) || (Byte == 6) || (Byte == 8) || (Byte == 10)) {
      *Text++ = '-';
    }

    snprintf (Text, 3, "%02x", Guid[mGuidOrder[Byte]]);
  }
}

BOOLEAN
GptHasType (IN CONST GPT_ENTRY *Entry, IN CONST CHAR8 *Type)
{
  CHAR8 Text[GUID_TEXT_SIZE];

  GptGuidText (Entry->Type, Text);
  return strcmp (Text, Type) == 0;
}

VOID
GptName (IN CONST GPT_ENTRY *Entry, OUT CHAR8 *Name)
{
  UINTN Length = 0;

  for (; (Length < GPT_NAME_LENGTH) && (Entry->Name[Length] != 0); Length++) {
    UINT16 Letter = Entry->Name[Length];

    Name[Length] = (CHAR8)(((Letter >= ' ') && (Letter <= '~')) ? Letter : '?');
  }

  Name[Length] = '\0';
}
