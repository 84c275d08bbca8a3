/** @file
  Memory, randomness and progress for the libraries, on Linux.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef HOST_H_
#define HOST_H_

#include <Library/BcacheLib.h>

/// Shows the progress of a write-back.
extern BCACHE_HOST gHost;

/** Draws a bar on standard error if that is a terminal, or else a line at every tenth. Ends at Done == Total. **/
VOID
ShowProgress (IN CONST CHAR8 *Task, IN UINT64 Done, IN UINT64 Total);

/** Ends a bar's line early, so that a message can follow. **/
VOID BreakProgress (VOID);

#endif
