/** @file
  Reads the kernel's log, which alone tells at once that a request has failed, and of which kind it was.

  The counts in sysfs stay the measure. An error that the log does not explain is taken for a grave one.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_KERNEL_LOG_H_
#define SERVICE_KERNEL_LOG_H_

#include "System/System.h"

/// Counting ends here.
#define MAX_BAD_PLACES 4

/** Returns a descriptor to wait on, or -1. The log is read from its start. **/
int KernelLogOpen (VOID);

/** Takes in what is new, and tells whether bcache has said anything. **/
BOOLEAN KernelLogRead (VOID);

/** Returns how many of a cache's errors since it was registered were reads for a program. **/
UINTN
KernelLogFailedReads (IN CONST CHAR8 *Cache);

/** Returns in how many different buckets a cache's drive has failed reads since then. **/
UINTN
KernelLogBadPlaces (IN CONST CHAR8 *Cache);

/** Tells whether write-back has failed to read from any cache. Linux counts that against the slow drive too. **/
BOOLEAN KernelLogHasFailedDirtyReads (VOID);

/** Returns how many of a backing's errors since it was registered were its own. **/
UINT64
KernelLogOwnErrors (IN CONST CHAR8 *Backing);

#endif
