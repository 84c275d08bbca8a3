/** @file
  Applies the policy to running volumes, by switching their sequential cutoff between its tuned value and 1.

  Two files for each volume are named after its backing:

  /run/tiercache/steering/NAME is there while the service runs. Its first line is one word:
    admitting  The volume has its tuning.
    passing    Writes and promotions pass the fast drive by, because it was the bottleneck or for SteerPassAll().
    fetching   A program holds the volume at its tuning.
    measuring  A program holds the volume at passing by.
    fixed      The volume cannot be steered, being in writeback mode or without its cache.
    off        The owner has turned steering off.
  While requests pass by, a second line has the cutoff to go back to.

  /run/tiercache/admit/NAME is how a program holds a volume. It waits for an exclusive flock(), writes "admit" or "pass"
  as the file's first line, and waits until the word above has changed to match. The hold ends with the lock. A volume
  that is "fixed" or "off" cannot be held.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_STEER_H_
#define SERVICE_STEER_H_

#include "System/Settings.h"

/** Returns a descriptor that becomes readable when SteerTick() is due early, or -1. **/
int SteerOpen (VOID);

/** Takes note of which volumes there are. The caller holds StateLock(), and has run the guard. **/
VOID
SteerSurvey (IN LIVE_BACKINGS List);

/** Samples the drives and steers. Takes StateLock() itself. Returns the SystemMilliseconds() at which to be called again. **/
INT64 SteerTick (VOID);

/**
  Begins or ends a moment in which no read enters a cache, so that none can leave old bytes there: see Runtime/Fetch.h.

  It overrules holds and the off switch. A "fixed" volume is left alone: it has no cache, or lets no stream pass by.
  Takes StateLock() itself.
**/
VOID
SteerPassAll (IN BOOLEAN Pass);

/** Gives every volume its tuning back, also after another process steered it. The caller holds StateLock(). **/
VOID SteerStandDown (VOID);

#endif
