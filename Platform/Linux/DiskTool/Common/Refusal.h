/** @file
  Why a job cannot go on.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef REFUSAL_H_
#define REFUSAL_H_

#include <Base.h>

/** Records the cause and the way forward. **/
VOID
RefusalSet (IN CONST CHAR8 *Format, ...) __attribute__ ((format (printf, 1, 2)));

/** Returns the latest refusal. **/
CONST CHAR8 *RefusalText (VOID);

/// RefusalSet() as an expression that is FALSE.
#define REFUSE(...) (RefusalSet (__VA_ARGS__), FALSE)

#endif
