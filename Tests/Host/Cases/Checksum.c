/** @file
  The CRC-64 routines against the catalogue, and against each other.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/Crc64Lib.h>
#include <sys/mman.h>

#include "Case.h"

TEST (TheCatalogueValue)
{
  CHECK_EQUAL (~Crc64Update (MAX_UINT64, "123456789", 9), 0x62EC59E3F1A4F00AULL);
  CHECK_EQUAL (~Crc64UpdateTable (MAX_UINT64, "123456789", 9), 0x62EC59E3F1A4F00AULL);
  CHECK_EQUAL (~PlainCrc (MAX_UINT64, (CONST UINT8 *)"123456789", 9), 0x62EC59E3F1A4F00AULL);
  CHECK_EQUAL (Crc64IsAccelerated (), __builtin_cpu_supports ("pclmul") && __builtin_cpu_supports ("ssse3"));
}

STATIC VOID
CheckRoutines (UINT64 Seed, CONST UINT8 *Bytes, UINTN Length)
{
  UINT64 Expected = PlainCrc (Seed, Bytes, Length);

  CHECK_EQUAL (Crc64Update (Seed, Bytes, Length), Expected);
  CHECK_EQUAL (Crc64UpdateTable (Seed, Bytes, Length), Expected);
}

/// ASan cannot see into assembly, so the bytes lie between two pages that fault.
TEST (EveryLengthAndAlignment)
{
  UINT8 *Pages = mmap (NULL, SIZE_1MB + 2 * SIZE_4KB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  UINT8 *Bytes = Pages + SIZE_4KB;
  UINT64 Random = 1;

  CHECK ((Pages != MAP_FAILED) && (mprotect (Bytes, SIZE_1MB, PROT_READ | PROT_WRITE) == 0));
  for (UINTN Index = 0; Index < SIZE_1MB; Index++) {
    Bytes[Index] = (UINT8)NextRandom (&Random);
  }
  // The second range is around the length from which the table routine uses slices.
  for (UINTN Length = 0; Length <= 2100; Length = (Length == 1100) ? 2030 : Length + 1) {
    CONTEXT ("length %zu", Length);
    for (UINTN Alignment = 0; Alignment < 64; Alignment++) {
      CheckRoutines (NextRandom (&Random), Bytes + Alignment, Length);
    }
    CheckRoutines (0, Bytes + SIZE_1MB - Length, Length);
  }
  for (UINTN Length = 1100; Length < SIZE_1MB; Length += 1 + Length / 8) {
    CheckRoutines (MAX_UINT64, Bytes + SIZE_1MB - Length, Length);
  }
  munmap (Pages, SIZE_1MB + 2 * SIZE_4KB);
}
