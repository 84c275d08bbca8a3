/** @file
  time-crc LENGTH: times our CRC-64 routines beside ISA-L's SSE one, and prints bytes a second.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/Crc64Lib.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "Stopwatch.h"

#define ROUNDS 1000

// From isa-l/crc64.h, declared here so that linting needs no ISA-L. It inverts before and after.
uint64_t
crc64_ecma_norm_by8 (uint64_t Crc, const unsigned char *Data, uint64_t Length);

STATIC UINT8 mData[SIZE_1MB];
STATIC UINTN mLength;
STATIC UINTN mRepeats;
STATIC UINT64 mResults[3];

STATIC VOID
RunOurs (VOID)
{
  for (UINTN Index = 0; Index < mRepeats; Index++) {
    mResults[0] = ~Crc64Update (~mResults[0], mData, mLength);
  }
}

STATIC VOID
RunTable (VOID)
{
  for (UINTN Index = 0; Index < mRepeats; Index++) {
    mResults[1] = ~Crc64UpdateTable (~mResults[1], mData, mLength);
  }
}

STATIC VOID
RunIsal (VOID)
{
  for (UINTN Index = 0; Index < mRepeats; Index++) {
    mResults[2] = crc64_ecma_norm_by8 (mResults[2], mData, mLength);
  }
}

int
main (int Count, char **Arguments)
{
  CONTESTANT Contestants[] = { { RunOurs, 0 }, { RunTable, 0 }, { RunIsal, 0 } };
  double Bytes;

  mLength = (Count == 2) ? strtoul (Arguments[1], NULL, 10) : 0;
  mRepeats = (mLength != 0) ? SIZE_4MB / mLength : 0;
  if ((mLength == 0) || (mLength > sizeof (mData)) || !Crc64IsAccelerated ()) {
    errx (2, "usage: time-crc LENGTH, up to 1 MiB, on a processor with PCLMULQDQ");
  }

  for (UINTN Index = 0; Index < mLength; Index++) {
    mData[Index] = (UINT8)((Index * 2654435761U) >> 13);
  }

  Race (Contestants, ARRAY_SIZE (Contestants), ROUNDS);
  if ((mResults[0] != mResults[2]) || (mResults[1] != mResults[2])) {
    errx (1, "the routines disagree");
  }

  Bytes = (double)(mRepeats * mLength);
  printf (
    "{\"ours\": %.0f, \"table\": %.0f, \"isal\": %.0f}\n",
    Bytes / Contestants[0].Seconds,
    Bytes / Contestants[1].Seconds,
    Bytes / Contestants[2].Seconds);
  return 0;
}
