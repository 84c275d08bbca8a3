/** @file
  What the planners share: the drives of a job, and the volume on them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef JOB_H_
#define JOB_H_

#include "Common/Gpt.h"
#include "Common/JobKind.h"
#include "Common/Spare.h"

#include <Library/VolumeLib.h>

/// Starts zeroed, and must not move once it is planned.
typedef struct {
  //
  // From the caller.
  //
  JOB_KIND Kind;
  UINT32 Flags;
  BCACHE_HOST *Host;
  BCACHE_DEVICE *Backing;
  BCACHE_DEVICE *Cache;      ///< JobDisable may go without.
  BCACHE_DEVICE *LiveVolume; ///< Linux's device, while it runs the volume. Such a plan is only to be shown.
  BOOLEAN LiveWithCache;     ///< Linux runs it with a cache attached, whatever state the superblock has.
  BOOLEAN StaysInUse;        ///< The volume runs throughout: see Service/LiveJob.h.
  BOOLEAN AtNextBoot;        ///< The volume is in use, and the job will be planned again before it starts next.
  //
  // From JobPlan().
  //
  PLAN Plan;
  BCACHE_MEMBER BackingMember;
  BCACHE_MEMBER CacheMember;
  VOLUME Volume;
  BOOLEAN VolumeIsOpen;
  BOOLEAN IsCached;       ///< The job's cache serves the volume.
  BOOLEAN NeedsWriteBack; ///< It may also hold the only copy of some data.
  BOOLEAN HasTable;
  GPT Table;            ///< The partitions, on the plain disk or inside the volume.
  WINDOW Uncached;      ///< The volume, read straight from the backing.
  BCACHE_DEVICE Cached; ///< The volume, read through the cache.
  BCACHE_DEVICE *Inner; ///< Whichever gives the volume's true contents, once its table has been read.
} JOB;

/** Tells whether the backing has a valid backing superblock. **/
BOOLEAN
JobHasVolume (IN CONST JOB *Job);

/** Tells whether the cache's superblock carries the backing's set UUID. **/
BOOLEAN
JobIsPaired (IN CONST JOB *Job);

/** Tells whether the volume has a cache attached, which need not be the job's. **/
BOOLEAN
JobIsAttached (IN CONST JOB *Job);

/** Opens the volume, sets IsCached and NeedsWriteBack, and refuses to go on without data that only a cache has. **/
BOOLEAN
JobOpenVolume (IN OUT JOB *Job);

/** Reads the table that is inside the open volume into Job->Table. **/
GPT_STATUS
JobReadInnerTable (IN OUT JOB *Job);

#endif
