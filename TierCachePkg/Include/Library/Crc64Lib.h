/** @file
  CRC-64 with polynomial 0x42F0E1EBA9EA3693, most significant bit first.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CRC64_LIB_H_
#define CRC64_LIB_H_

#include <Base.h>

/**
  Continues a CRC with the fastest routine that this processor has.

  Nothing is inverted: CRC-64/WE is ~Crc64Update (MAX_UINT64, Data, Length).
**/
UINT64
Crc64Update (IN UINT64 Crc, IN CONST VOID *Data, IN UINTN Length);

/** Like Crc64Update(), with tables alone. **/
UINT64
Crc64UpdateTable (IN UINT64 Crc, IN CONST VOID *Data, IN UINTN Length);

/** Tells whether Crc64Update() uses carry-less multiplication here. **/
BOOLEAN
Crc64IsAccelerated (VOID);

#endif
