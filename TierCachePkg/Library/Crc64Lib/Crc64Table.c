/** @file
  CRC-64 from tables, for short inputs and for processors without carry-less multiplication.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/Crc64Lib.h>

#define POLYNOMIAL 0x42F0E1EBA9EA3693ULL
#define SLICES     8

// From this length on, building the slices costs less than it saves.
#define SLICED_MINIMUM 2048

STATIC UINT64 mByteTable[256];

STATIC VOID
BuildByteTable (VOID)
{
  UINT64 Crc;
  UINTN Byte;
  UINTN Bit;

  for (Byte = 0; Byte < 256; Byte++) {
    Crc = (UINT64)Byte << 56;
    for (Bit = 0; Bit < 8; Bit++) {
      Crc = (Crc << 1) ^ (((Crc >> 63) != 0) ? POLYNOMIAL : 0);
    }

    mByteTable[Byte] = Crc;
  }
}

STATIC UINT64
UpdateBytes (IN UINT64 Crc, IN CONST UINT8 *Bytes, IN UINTN Length)
{
  for (; Length > 0; Length--) {
    Crc = (Crc << 8) ^ mByteTable[*Bytes++ ^ (UINT8)(Crc >> 56)];
  }

  return Crc;
}

STATIC UINT64
ReverseBytes (IN UINT64 Word)
{
  Word = ((Word >> 8) & 0x00FF00FF00FF00FFULL) | ((Word & 0x00FF00FF00FF00FFULL) << 8);
  Word = ((Word >> 16) & 0x0000FFFF0000FFFFULL) | ((Word & 0x0000FFFF0000FFFFULL) << 16);
  return (Word >> 32) | (Word << 32);
}

/**
  Keeps the CRC with its bytes reversed, so that a little-endian word can be added in one step.
  The slices live on the stack, because static ones would add 16 KiB to the driver's image.
**/
STATIC UINT64
UpdateSliced (IN UINT64 Crc, IN CONST UINT64 *Words, IN UINTN Count)
{
  UINT64 Slices[SLICES][256];
  UINT64 Entry;
  UINTN Slice;
  UINTN Byte;

  for (Byte = 0; Byte < 256; Byte++) {
    Entry = mByteTable[Byte];
    for (Slice = 0; Slice < SLICES; Slice++) {
      Slices[Slice][Byte] = ReverseBytes (Entry);
      Entry = (Entry << 8) ^ mByteTable[Entry >> 56];
    }
  }

  for (Crc = ReverseBytes (Crc); Count > 0; Count--) {
    Crc ^= *Words++;
    Crc = Slices[7][(UINT8)Crc] ^ Slices[6][(UINT8)(Crc >> 8)] ^ Slices[5][(UINT8)(Crc >> 16)] ^
          Slices[4][(UINT8)(Crc >> 24)] ^ Slices[3][(UINT8)(Crc >> 32)] ^ Slices[2][(UINT8)(Crc >> 40)] ^
          Slices[1][(UINT8)(Crc >> 48)] ^ Slices[0][Crc >> 56];
  }

  return ReverseBytes (Crc);
}

UINT64
Crc64UpdateTable (IN UINT64 Crc, IN CONST VOID *Data, IN UINTN Length)
{
  CONST UINT8 *Bytes = Data;
  UINTN Done = 0;
  UINTN Words;

  if (mByteTable[255] == 0) {
    BuildByteTable ();
  }

  if (Length >= SLICED_MINIMUM) {
    Done = (0 - (UINTN)Bytes) % sizeof (UINT64);
    Words = (Length - Done) / sizeof (UINT64);
    Crc = UpdateSliced (UpdateBytes (Crc, Bytes, Done), (CONST UINT64 *)(Bytes + Done), Words);
    Done += Words * sizeof (UINT64);
  }

  return UpdateBytes (Crc, Bytes + Done, Length - Done);
}
