/** @file
  Why a volume from the firmware's table is not running.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef PROBLEM_H_
#define PROBLEM_H_

#include "System/Table.h"

#include <Library/BcacheLib.h>

/**
  Keeps the cause and the way out for `tiercache status` and for the initramfs's shell.

  @param[in] Backing  Its partitions are listed too, so that the initramfs can tell whether the root is among them.
                      Without it, only the drive's serial number can tell.
**/
FORMAT (3)
VOID
ProblemRecord (IN CONST HAND_OFF_VOLUME *Entry, IN CONST BCACHE_MEMBER *Backing OPTIONAL, IN CONST CHAR8 *Format, ...);

/** Forgets a volume's problem. **/
VOID
ProblemClear (IN CONST HAND_OFF_VOLUME *Entry);

/** Prints every problem that still stands. **/
VOID ProblemShowAll (VOID);

/** Names the backings that the kernel holds back, in silence, until their caches appear. **/
VOID ProblemShowWaiting (VOID);

/** Keeps a recorded problem from stopping the boot, because a later step may solve it. **/
VOID
ProblemLetBootGoOn (IN CONST HAND_OFF_VOLUME *Entry);

#endif
