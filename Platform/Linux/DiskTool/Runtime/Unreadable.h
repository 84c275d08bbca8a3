/** @file
  Deals with dirty data that a running volume's fast drive cannot read. Callers hold StateLockJob().

  Linux writes back whole extents, so one bad sector holds back its readable neighbours too.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_UNREADABLE_H_
#define RUNTIME_UNREADABLE_H_

#include "System/Settings.h"

/**
  Leaves writeback mode, and gets everything that can be read to the slow drive. If anything cannot be read, it halts
  the write-back, records the ranges, tells the owner and leaves a refusal.

  @param[in] MayDiscard  Overwrite those ranges with what the slow drive has, so that the volume becomes clean.
**/
BOOLEAN
UnreadableWriteBackRest (IN CONST LIVE_BACKING *Live, IN BOOLEAN MayDiscard);

#endif
