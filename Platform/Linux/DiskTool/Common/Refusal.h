/** @file
  The one channel for errors. What fails leaves a refusal here and returns FALSE; only Commands/ prints it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef REFUSAL_H_
#define REFUSAL_H_

#include <Base.h>

/// Has room for three paths of the greatest length.
#define REFUSAL_SIZE 16384

/** Records the cause and the way forward. **/
VOID
RefusalSet (IN CONST CHAR8 *Format, ...) __attribute__ ((format (printf, 1, 2)));

/** Returns the latest refusal. **/
CONST CHAR8 *RefusalText (VOID);

/** Sets what reports the refusal when the program cannot go on at all. **/
VOID
RefusalOnFatal (IN VOID (*Report) (VOID));

/** Ends the program with a refusal, where no caller could recover: without memory or random numbers. **/
_Noreturn VOID
RefusalFatal (IN CONST CHAR8 *Text);

/// RefusalSet() as an expression that is FALSE.
#define REFUSE(...) (RefusalSet (__VA_ARGS__), FALSE)

#endif
