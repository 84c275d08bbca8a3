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

/** The slices live on the stack, because static ones would add 16 KiB to the driver's image. **/
STATIC UINT64
UpdateSliced (IN UINT64 Crc, IN CONST UINT8 *Bytes, IN UINTN Words)
{
  UINT64 Slices[SLICES][256];
  UINT64 Entry;
  UINTN Slice;
  UINTN Byte;

  for (Byte = 0; Byte < 256; Byte++) {
    Entry = mByteTable[Byte];
    for (Slice = 0; Slice < SLICES; Slice++) {
      Slices[Slice][Byte] = Entry;
      Entry = (Entry << 8) ^ mByteTable[Entry >> 56];
    }
  }

  for (; Words > 0; Words--, Bytes += SLICES) {
    Crc = Slices[7][Bytes[0] ^ (UINT8)(Crc >> 56)] ^ Slices[6][Bytes[1] ^ (UINT8)(Crc >> 48)] ^
          Slices[5][Bytes[2] ^ (UINT8)(Crc >> 40)] ^ Slices[4][Bytes[3] ^ (UINT8)(Crc >> 32)] ^
          Slices[3][Bytes[4] ^ (UINT8)(Crc >> 24)] ^ Slices[2][Bytes[5] ^ (UINT8)(Crc >> 16)] ^
          Slices[1][Bytes[6] ^ (UINT8)(Crc >> 8)] ^ Slices[0][Bytes[7] ^ (UINT8)Crc];
  }

  return Crc;
}

UINT64
Crc64UpdateTable (IN UINT64 Crc, IN CONST VOID *Data, IN UINTN Length)
{
  CONST UINT8 *Bytes = Data;
  UINTN Done = 0;

  if (mByteTable[255] == 0) {
    BuildByteTable ();
  }

  if (Length >= SLICED_MINIMUM) {
    Crc = UpdateSliced (Crc, Bytes, Length / SLICES);
    Done = Length - (Length % SLICES);
  }

  for (; Done < Length; Done++) {
    Crc = (Crc << 8) ^ mByteTable[Bytes[Done] ^ (UINT8)(Crc >> 56)];
  }

  return Crc;
}
