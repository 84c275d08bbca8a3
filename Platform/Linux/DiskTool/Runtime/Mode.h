/** @file
  Changes a running volume's mode, so that a power cut at any moment loses nothing.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_MODE_H_
#define RUNTIME_MODE_H_

#include "System/Settings.h"

/**
  Sets the mode, which lasts across boots. Leaving writeback mode first waits until the slow drive has all the data,
  and shows the progress. Takes StateLock() itself, and leaves a refusal.
**/
BOOLEAN
ModeChange (IN CONST CHAR8 *Volume, IN BCACHE_MODE Mode);

/** Returns the percentage of dirty data in a volume's cache beyond which the kernel lets writes pass the cache by. **/
UINT64
ModeDirtyLimit (IN CONST CHAR8 *Volume);

/** Refuses while any volume, running or not, is dirty or in writeback mode. **/
BOOLEAN ModeCheckNoWriteback (VOID);

#endif
