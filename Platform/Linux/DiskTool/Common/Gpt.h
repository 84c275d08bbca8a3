/** @file
  GUID partition tables: reading, checking, moving and laying out.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef GPT_H_
#define GPT_H_

#include "Common/Device.h"
#include "Common/Plan.h"

#define GUID_SIZE            16
#define GUID_TEXT_SIZE       37
#define GPT_NAME_LENGTH      36
#define GPT_SIGNATURE        "EFI PART"
#define GPT_USUAL_ARRAY_SIZE (16 * SIZE_1KB)
#define GPT_MAX_ARRAY_SIZE   (128 * SIZE_1KB)

typedef struct {
  CHAR8 Signature[8];
  UINT32 Revision;
  UINT32 HeaderSize;
  UINT32 HeaderCrc;
  UINT32 Reserved;
  UINT64 OwnLba;
  UINT64 AlternateLba;
  UINT64 FirstUsableLba;
  UINT64 LastUsableLba;
  UINT8 DiskGuid[GUID_SIZE];
  UINT64 ArrayLba;
  UINT32 EntryCount;
  UINT32 EntrySize;
  UINT32 ArrayCrc;
  UINT8 Rest[MAX_BLOCK_SIZE - 92];
} GPT_HEADER;

typedef struct {
  UINT8 Type[GUID_SIZE];
  UINT8 Guid[GUID_SIZE];
  UINT64 FirstLba;
  UINT64 LastLba;
  UINT64 Attributes;
  UINT16 Name[GPT_NAME_LENGTH];
} GPT_ENTRY;

/// A table in its primary form. Whole blocks are kept, so that bytes without meaning survive a move.
typedef struct {
  UINT32 BlockSize;
  UINT64 BlockCount;
  UINT8 Mbr[MAX_BLOCK_SIZE];
  GPT_HEADER Header;
  UINT64 Array[GPT_MAX_ARRAY_SIZE / sizeof (UINT64)];
} GPT;

typedef enum {
  GptOk,
  GptUnreadable,
  GptAbsent,
  GptMbrOnly,
  GptHybrid,
  GptDamaged,
  GptTooLarge,       ///< Its header is sound, but its entries take more than GPT_MAX_ARRAY_SIZE.
  GptOtherSectorSize ///< It was written when the drive showed sectors of another size.
} GPT_STATUS;

/** Reads and checks the MBR and the primary table. Only GptUnreadable leaves a refusal. **/
GPT_STATUS
GptRead (IN BCACHE_DEVICE *Device, OUT GPT *Table);

/** Tells whether Linux would read partitions from a device, also from a table that we cannot use. **/
BOOLEAN
GptHasAnyTable (IN BCACHE_DEVICE *Device);

/** Tells whether a first block ends like an MBR. **/
BOOLEAN
GptHasMbrSignature (IN CONST UINT8 *Mbr);

/** Tells what kind of MBR a first block is: GptOk for a protective one. **/
GPT_STATUS
GptCheckMbr (IN CONST UINT8 *Mbr);

/** Tells whether a block, taken alone, looks like a header, or like entries for partitions of a device. **/
BOOLEAN
GptIsPiece (IN CONST BCACHE_DEVICE *Device, IN CONST UINT8 *Block);

/** Reads one header and checks it alone. **/
GPT_STATUS
GptReadHeader (IN BCACHE_DEVICE *Device, IN UINT64 Lba, OUT GPT_HEADER *Header);

/** Checks that the device ends in a valid backup that says what Table says. **/
GPT_STATUS
GptCheckBackup (IN BCACHE_DEVICE *Device, IN CONST GPT *Table);

/** Returns TRUE for GptOk, and otherwise leaves a refusal about Subject. **/
BOOLEAN
GptRequire (IN GPT_STATUS Status, IN CONST CHAR8 *Subject);

/** Returns an entry, or NULL where it is unused. **/
CONST GPT_ENTRY *
GptEntry (IN CONST GPT *Table, IN UINT32 Index);

/** Returns the bytes that the MBR, the header and the array take at the start of a disk. **/
UINT64
GptPrimarySize (IN CONST GPT_HEADER *Header, IN UINT32 BlockSize);

/** Returns the offset of the lowest partition, or the end of the usable space where there is none. **/
UINT64
GptDataStart (IN CONST GPT *Table);

/**
  Rewrites the table for a disk that starts Bytes earlier, or later where that is negative,
  and ends where this one does. No partition moves on the medium. The caller checks for room.
**/
VOID
GptMove (IN OUT GPT *Table, IN INT64 Bytes);

/** Starts an empty table of the usual size for a device. **/
VOID
GptCreate (OUT GPT *Table, IN CONST BCACHE_DEVICE *Device, IN CONST UINT8 *Guid);

/** Fills an entry of a table from GptCreate(). Type is a GUID in text; offsets are in bytes. **/
VOID
GptSetEntry (
  IN OUT GPT *Table,
  IN UINT32 Index,
  IN CONST CHAR8 *Type,
  IN CONST UINT8 *Guid,
  IN CONST CHAR8 *Name,
  IN UINT64 Start,
  IN UINT64 End);

/** Lays out GptPrimarySize() bytes for the start of the disk. Free the result. **/
UINT8 *
GptLayOutPrimary (IN CONST GPT *Table);

/** Plans the backup at the end of Device. The header goes first: it marks the blocks before it as the table's. **/
VOID
GptPlanBackup (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN CONST GPT *Table);

/** Spells a GUID in lower case, in GUID_TEXT_SIZE bytes. **/
VOID
GptGuidText (IN CONST UINT8 *Guid, OUT CHAR8 *Text);

/** Tells whether an entry has a type, given in lower case. **/
BOOLEAN
GptHasType (IN CONST GPT_ENTRY *Entry, IN CONST CHAR8 *Type);

/** Gives an entry's name in GPT_NAME_LENGTH + 1 bytes, with '?' for what is not printable ASCII. **/
VOID
GptName (IN CONST GPT_ENTRY *Entry, OUT CHAR8 *Name);

#endif
