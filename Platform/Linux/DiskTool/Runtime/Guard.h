/** @file
  Brings every running volume into the state in which a power cut or a failing cache loses nothing.

  It runs after each start and each event, and the service runs it once a minute. Callers hold StateLock().

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_GUARD_H_
#define RUNTIME_GUARD_H_

#include "System/Settings.h"

/** Looks after everything that the kernel has registered. The caller's refusal stays. **/
VOID GuardAll (VOID);

/**
  Linux counts each try at one bad sector. At 8 it would drop the cache, with failed requests or a panic, and at 64
  stop the volume. The service judges the cache's errors instead, and the slow drive's are passed on as a plain disk's.
**/
VOID
GuardLiftErrorLimits (IN CONST LIVE_BACKING *Live);

/** Makes a volume safe for dirty data: write caches, settings and the panic. Leaves a refusal if a drive will not. **/
BOOLEAN
GuardWriteback (IN CONST LIVE_BACKING *Live);

/** Records that a volume's cache is detached and not yet erased. ForGood: only the owner may attach it again. **/
VOID
GuardNoteParting (IN CONST LIVE_BACKING *Live, IN BOOLEAN ForGood);

/** Tells the owner that a volume runs on without its fast drive. Cause follows the drive's name: "has failed". **/
VOID
GuardReportLoss (IN CONST LIVE_BACKING *Live, IN CONST CHAR8 *Cause);

/** Tells whether a volume runs without a cache that its slow drive still names. **/
BOOLEAN
GuardHasLostCache (IN CONST LIVE_BACKING *Live);

/** Tells whether the slow drive is known to have all of a volume's data. **/
BOOLEAN
GuardIsComplete (IN CONST LIVE_BACKING *Live);

/** Tells whether requests may pass a volume's cache by at no risk to flushed data. **/
BOOLEAN
GuardAllowsBypass (IN CONST LIVE_BACKING *Live);

#endif
