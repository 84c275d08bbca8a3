/** @file
  Has Linux write a running volume's dirty data back, and watches it do so.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_DRAIN_H_
#define RUNTIME_DRAIN_H_

#include "System/Settings.h"

typedef enum {
  DrainClean,      ///< Other programs may go on writing, so it can be dirty again at once.
  DrainUnreadable, ///< Linux has written back all that it can read, and is now halted.
  DrainFailed
} DRAIN_RESULT;

/** Waits until a volume is clean, and shows the progress. Anything else leaves a refusal. **/
DRAIN_RESULT
DrainVolume (IN CONST LIVE_BACKING *Live);

#endif
