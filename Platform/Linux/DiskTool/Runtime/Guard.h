/** @file
  Keeps a backing's own write cache off for as long as bcache may write back to it.

  bcache marks an extent clean without flushing the backing. Callers hold SystemLock().

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef GUARD_H_
#define GUARD_H_

#include <Base.h>

/** Turns off the write cache of every drive below a block device, and tells whether all of them confirm it. **/
BOOLEAN
GuardDisableWriteCache (IN CONST CHAR8 *Name);

/**
  Looks at everything that the kernel has registered. Turns write caches off where that is needed, or else
  falls back to writethrough; turns those on again that no longer need it; and turns discard off.
**/
VOID GuardAll (VOID);

#endif
