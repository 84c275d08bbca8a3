/** @file
  Changes a running volume's mode, so that a power cut at any moment loses nothing.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_MODE_H_
#define RUNTIME_MODE_H_

#include "System/Settings.h"

/**
  Sets the mode, which lasts across boots. Leaving writeback mode first waits until the slow drive has all the data,
  and shows the progress. The caller holds StateLockJob(). Takes StateLock() itself, and leaves a refusal.
**/
BOOLEAN
ModeChange (IN CONST CHAR8 *Volume, IN BCACHE_MODE Mode);

/**
  Sets writethrough mode at once, where a failing drive leaves no time to wait. Follow it with ModeChange().
  Until the volume is clean, it keeps the care of writeback mode, and a start after a power cut mends it likewise.
**/
BOOLEAN
ModeStopDirtying (IN CONST LIVE_BACKING *Live);

/** Describes a volume, or refuses one that does not run. **/
BOOLEAN
ModeReadRunning (IN CONST CHAR8 *Volume, OUT LIVE_BACKING *Live);

/** Returns the percentage of dirty data in a volume's cache beyond which the kernel lets writes pass the cache by. **/
UINT64
ModeDirtyLimit (IN CONST CHAR8 *Volume);

/** Refuses while any volume, running or not, is dirty or in writeback mode. **/
BOOLEAN ModeCheckNoWriteback (VOID);

#endif
