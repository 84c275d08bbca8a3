/** @file
  Brings ranges of a running volume into its cache, by reading them. Each range is of whole blocks.

  Reading the raw volume is not harmless. A write that passes the cache by drops the cached copy before the slow drive
  has the new bytes. A read of that range in between caches the old bytes, for good. File systems never read what they
  are writing, but we cannot know what that is. So a read starts only while no write is under way, and if one starts
  during the read, what the cache got is compared with the slow drive.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_FETCH_H_
#define RUNTIME_FETCH_H_

#include "Common/Device.h"
#include "System/Settings.h"

/// The last two leave a refusal.
typedef enum {
  FetchDone,
  FetchPostponed, ///< A write is under way, or requests are passing the cache by. Try again later.
  FetchCacheError,
  FetchFailed
} FETCH_STATUS;

/// Bytes. Other programs' requests blur the last two.
typedef struct {
  UINT64 Read;
  UINT64 Missed;
  UINT64 Promoted;
} FETCH_FIGURES;

/** Returns the most that one FetchStep() may read. More would look like a stream, or find no free bucket. **/
UINT64
FetchStepSize (IN CONST LIVE_BACKING *Live);

/**
  Reads each range once, and waits for the promotions. The volume is open only meanwhile.

  Give ranges last first, in this call and from one call to the next: reads that go forwards bypass the cache.
**/
FETCH_STATUS
FetchStep (IN CONST LIVE_BACKING *Live, IN CONST BYTE_RANGE *Ranges, IN UINTN Count, OUT FETCH_FIGURES *Figures);

/** Reads a range of any length until the cache has it, but not a part that the cache fails to give. **/
FETCH_STATUS
FetchWhole (IN CONST LIVE_BACKING *Live, IN BYTE_RANGE Range);

#endif
