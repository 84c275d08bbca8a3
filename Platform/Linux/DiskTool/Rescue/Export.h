/** @file
  Copies the reconstructed volume into a sparse image.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef EXPORT_H_
#define EXPORT_H_

#include "Rescue/Pair.h"

/// Added to the image's name for the file that lists its uncertain ranges.
#define EXPORT_LIST_SUFFIX ".uncertain"

/// One line of that list: an offset and a length.
#define EXPORT_LIST_LINE "uncertain %llu %llu\n"

/// Is told of each range of the image that may be wrong, in ascending order.
typedef VOID (*EXPORT_UNCERTAIN) (UINT64 Offset, UINT64 Length);

/**
  Writes a readable volume to a new file, or leaves a refusal and no file. Uncertain ranges are also listed beside it.

  @param[in]  Salvage         Go on past what cannot be read. A pair that is overwritten or cut off needs it.
  @param[out] UncertainBytes  The total of the ranges given to Report.
**/
BOOLEAN
ExportImage (
  IN PAIR *Pair, IN BOOLEAN Salvage, IN CONST CHAR8 *Path, IN EXPORT_UNCERTAIN Report, OUT UINT64 *UncertainBytes);

#endif
