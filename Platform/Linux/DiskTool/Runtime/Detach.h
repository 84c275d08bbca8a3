/** @file
  Takes the cache from a running volume whose backing is complete. Callers hold StateLock().

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_DETACH_H_
#define RUNTIME_DETACH_H_

#include "System/Settings.h"

/**
  Detaches the cache, also one whose drive has vanished, and makes the backing say so on disk. Keeps Live up to date,
  and leaves a refusal. The volume must be clean: Linux retries an unreadable dirty sector without end.
**/
BOOLEAN
DetachCache (IN OUT LIVE_BACKING *Live);

#endif
