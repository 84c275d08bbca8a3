/** @file
  What inspect and export say of a pair: firmware's line, unless the drives show more than firmware looks for.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef DIAGNOSIS_H_
#define DIAGNOSIS_H_

#include "Rescue/Pair.h"

/** Returns a line like that of VolumeDescribe(), which lasts until the next call. **/
CONST CHAR8 *
Diagnose (IN CONST PAIR *Pair);

#endif
