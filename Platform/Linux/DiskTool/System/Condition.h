/** @file
  What the drives below a member say of their own health, summed up.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_CONDITION_H_
#define SYSTEM_CONDITION_H_

#include "System/System.h"

typedef struct {
  BOOLEAN Known;
  BOOLEAN Failing;  ///< A critical warning other than for temperature, or all rated writes used.
  BOOLEAN ReadOnly; ///< It has stopped taking writes.
  WORD Trouble;     ///< A sentence for the owner, or nothing.
} CONDITION;

/** Asks the drives. Of several, as below RAID, the worst counts. **/
CONDITION
ConditionOf (IN CONST CHAR8 *Member);

#endif
