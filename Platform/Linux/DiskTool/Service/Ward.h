/** @file
  The running volumes in the service's care. The caller must not hold StateLock().

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_WARD_H_
#define SERVICE_WARD_H_

#include "System/Settings.h"

/** Looks at the drives of each running volume, and at those that have stopped since the last round. **/
VOID
WardRound (IN LIVE_BACKINGS List);

/** Compares the LUKS headers if that is due, and returns when it next is. Sets Changed if a round should follow. **/
INT64
WardTick (IN OUT BOOLEAN *Changed);

#endif
