/** @file
  Finds out what a job's fast drive holds, and whose that is, before the job erases it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CACHE_USE_H_
#define CACHE_USE_H_

#include "Convert/Job.h"

typedef enum {
  CacheBlank,      ///< At both ends. Old data may lie between them.
  CacheHalfErased, ///< By a job that was cut off.
  CacheOurs,       ///< It serves, or last served, this volume and no other.
  CacheShared,     ///< It serves this volume and others.
  CacheUnsure,     ///< It serves this volume, but is damaged or holds data that a clone may need.
  CacheForeign,    ///< It serves another volume.
  CacheUnused,     ///< A sound cache that serves no volume.
  CacheIsBacking,
  CacheHoldsData
} CACHE_USE;

/// Takes the superblock's place during an erase. That one write retires the cache, and lets a repeated job go on.
extern CONST UINT8 gEraseMark[MAX_BLOCK_SIZE];

/** Finds out what the job's fast drive holds. Refuses one that belongs to another volume. **/
BOOLEAN
CacheUseFind (IN JOB *Job, OUT CACHE_USE *Use);

#endif
