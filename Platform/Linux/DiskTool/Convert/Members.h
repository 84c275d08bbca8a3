/** @file
  Plans the superblocks of a new pair, and the erasing of a cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef MEMBERS_H_
#define MEMBERS_H_

#include "Convert/CacheUse.h"

/// 1,024 buckets, the fewest that Linux takes, of 32 KiB.
#define MIN_CACHE_SIZE (32ULL * SIZE_1MB)

/** Leaves the refusal for a fast drive that holds data, and returns FALSE. **/
BOOLEAN
MembersRefuseData (IN BCACHE_DEVICE *Fast);

/** Checks that the job's cache may be formatted, for a volume with blocks of BlockSize. **/
BOOLEAN
MembersCheckNewCache (IN OUT JOB *Job, IN UINT32 BlockSize, OUT CACHE_USE *Use);

/** Plans to erase the cache, all but the mark that MembersPlanFormat() or MembersPlanUnmark() replaces. **/
VOID
MembersPlanErase (IN OUT JOB *Job, IN CACHE_USE Use);

/** Plans the last write of an erase, after which the cache is blank. **/
VOID
MembersPlanUnmark (IN OUT JOB *Job);

/** Fills in the superblock of a new backing, at USUAL_DATA_OFFSET. **/
VOID
MembersNewBacking (IN JOB *Job, IN UINT32 BlockSize, OUT BCACHE_DISK_SUPERBLOCK *Backing);

/** Gives a backing new UUIDs, state none and writethrough mode, and plans that single write. **/
VOID
MembersPlanBacking (IN OUT JOB *Job, IN OUT BCACHE_DISK_SUPERBLOCK *Backing);

/** Plans the single write that makes the erased cache Backing's. Linux writes the rest when it first starts the cache. **/
VOID
MembersPlanFormat (IN OUT JOB *Job, IN CONST BCACHE_DISK_SUPERBLOCK *Backing);

#endif
