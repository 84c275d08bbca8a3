/** @file
  The kernel's settings that keep flushed data safe in writeback mode. Callers hold StateLock().

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_WRITEBACK_H_
#define RUNTIME_WRITEBACK_H_

#include "System/Settings.h"

/**
  Sends every write through the cache, and writes dirty data back at full speed.

  A write that passes the cache by drops the dirty copy before the slow drive has the new bytes. The kernel
  does that to streams, to a congested cache, and when much of the cache is dirty.
**/
VOID
WritebackTune (IN CONST LIVE_BACKING *Live);

/**
  Slows write-back to a few extents until the next WritebackTune(). Linux starts it with the cache, whose limit on
  errors cannot be lifted any sooner, and would stop the volume at the eighth extent that it cannot read.
**/
VOID
WritebackCrawl (IN CONST LIVE_BACKING *Live);

/** Undoes WritebackTune(), if that is in force. **/
VOID
WritebackUntune (IN CONST LIVE_BACKING *Live);

/** Pauses every volume's write-back, and waits for the writes under way. Leaves a refusal if they do not end. **/
BOOLEAN WritebackPause (VOID);

/** Halts one volume's write-back until it is told to run, and waits like WritebackPause(). It needs no lock. **/
BOOLEAN
WritebackHalt (IN CONST CHAR8 *Backing);

/** Lets go on what WritebackPause() paused. **/
VOID WritebackResume (VOID);

#endif
