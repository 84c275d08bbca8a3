/** @file
  Keeps both drives' own write caches off for as long as a volume writes back.

  bcache marks data clean without flushing the slow drive, and lists data without flushing the fast one.
  Callers hold StateLock().

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_WRITE_CACHE_H_
#define RUNTIME_WRITE_CACHE_H_

#include <Base.h>

/** Turns off the write cache of every drive below a block device, and tells whether all of them confirm it. **/
BOOLEAN
WriteCacheDisable (IN CONST CHAR8 *Name);

/** Starts a round in which each volume that still needs a write cache off calls WriteCacheDisable(). **/
VOID WriteCacheBeginRound (VOID);

/** Turns on the write caches that we turned off and that no volume asked for in this round. **/
VOID WriteCacheEndRound (VOID);

#endif
