/** @file
  The jobs that turn caching on and off. Docs/Enabling.md gives the order of writes and its reasons.

  A job keeps no record of its progress. It plans from what the disks hold, so a job that was
  cut off is finished by running it again.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef JOB_H_
#define JOB_H_

#include "Common/Gpt.h"
#include "Common/JobKind.h"

#include <Library/VolumeLib.h>

/// Where the volume starts: past the plain disk's table, and with room for its own before a partition at 1 MiB.
#define JOB_DATA_OFFSET (512ULL * SIZE_1KB)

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
  //
  // From JobPlan().
  //
  PLAN Plan;
  BCACHE_MEMBER BackingMember;
  BCACHE_MEMBER CacheMember;
  VOLUME Volume;
  BOOLEAN VolumeIsOpen;
  BOOLEAN CacheCounts; ///< The backing's data is, or may be, in the job's cache.
  BOOLEAN HasTable;
  GPT Table;            ///< The partitions, on the plain disk or inside the volume.
  WINDOW Uncached;      ///< The volume, read straight from the backing.
  BCACHE_DEVICE Cached; ///< The volume, read through the cache.
  BCACHE_DEVICE *Inner; ///< Whichever gives the volume's true contents, once its table has been read.
} JOB;

/** Makes every check, and fills Job->Plan or leaves a refusal. Writes nothing. Always needs JobFree(). **/
BOOLEAN
JobPlan (IN OUT JOB *Job);

/** Frees what JobPlan() made. **/
VOID
JobFree (IN OUT JOB *Job);

//
// The rest is for the jobs themselves.
//

BOOLEAN
PlanCreate (IN OUT JOB *Job);

BOOLEAN
PlanEnable (IN OUT JOB *Job);

BOOLEAN
PlanAttach (IN OUT JOB *Job);

BOOLEAN
PlanDisable (IN OUT JOB *Job);

/** Tells whether the backing has a valid backing superblock. **/
BOOLEAN
JobHasVolume (IN CONST JOB *Job);

/** Tells whether the cache's superblock carries the backing's set UUID. **/
BOOLEAN
JobIsPaired (IN CONST JOB *Job);

/** Opens the volume, sets CacheCounts, and refuses to go on without data that only a cache has. **/
BOOLEAN
JobOpenVolume (IN OUT JOB *Job);

/** Reads the table that is inside the open volume into Job->Table. **/
GPT_STATUS
JobReadInnerTable (IN OUT JOB *Job);

/** Plans the removal of the plain disk's table from a volume whose own table is Inner. **/
VOID
PlanRetireOuterTable (IN OUT JOB *Job, IN CONST GPT *Inner, IN UINT64 DataOffset, IN BOOLEAN WriteBackup);

/**
  Looks for a volume's table that an interrupted job left on a plain disk, whose table is Job->Table.

  @param[out] End  Of the table, which starts at JOB_DATA_OFFSET; that offset where there is none.
**/
BOOLEAN
JobFindLeftover (IN OUT JOB *Job, OUT UINT64 *End);

/** Refuses a table that would stay valid on the plain disk beside the superblock. **/
BOOLEAN
JobCheckTableSize (IN CONST JOB *Job);

#endif
