/** @file
  Copies the reconstructed volume into a sparse image.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef EXPORT_H_
#define EXPORT_H_

#include "Rescue/Pair.h"

/// Is told of each range of the image that may be wrong, in ascending order.
typedef VOID (*EXPORT_UNCERTAIN) (UINT64 Offset, UINT64 Length);

/**
  Writes a readable volume to a new file, or leaves a refusal and no file.

  @param[in]  Salvage         Go on past what cannot be read.
  @param[out] UncertainBytes  The total of the ranges given to Report.
**/
BOOLEAN
ExportImage (
  IN PAIR *Pair, IN BOOLEAN Salvage, IN CONST CHAR8 *Path, IN EXPORT_UNCERTAIN Report, OUT UINT64 *UncertainBytes);

#endif
