/** @file
  Hands members to the kernel's bcache driver.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef KERNEL_H_
#define KERNEL_H_

#include <Library/BcacheLib.h>

/** Tells whether the kernel holds a member. **/
BOOLEAN
KernelHas (IN CONST BCACHE_MEMBER *Member);

/** Tells whether a backing's volume exists. **/
BOOLEAN
KernelRuns (IN CONST BCACHE_MEMBER *Backing);

/**
  Registers a member, unless the kernel has it. A backing's write cache is turned off first where that is needed.
  Follow it with GuardAll(), which deals with failure.
**/
VOID
KernelRegister (IN CONST BCACHE_MEMBER *Member);

/** Marks a backing stale under a new UUID. It must not be registered, or dirty. **/
BOOLEAN
KernelMarkStale (IN OUT BCACHE_MEMBER *Backing);

#endif
