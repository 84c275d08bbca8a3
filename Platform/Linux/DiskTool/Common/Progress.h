/** @file
  Shows how far a long task has got.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef PROGRESS_H_
#define PROGRESS_H_

#include <Base.h>

/** Draws a bar on standard error if that is a terminal, or else a line at every tenth. Ends at Done == Total. **/
VOID
ShowProgress (IN CONST CHAR8 *Task, IN UINT64 Done, IN UINT64 Total);

/** Ends a bar's line early, so that a message can follow. **/
VOID BreakProgress (VOID);

#endif
