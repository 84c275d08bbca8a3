/** @file
  Finds out whose a job's cache is, before the job erases it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Members.h"

#include <Library/BaseMemoryLib.h>

/** A detach clears the backing's set UUID. The label that both were given still pairs them. **/
STATIC BOOLEAN
WasDetachedFrom (IN CONST JOB *Job)
{
  CONST BCACHE_MEMBER *Backing = &Job->BackingMember;

  return JobHasVolume (Job) && (Backing->State == BcacheStateNone) &&
         IsZeroBuffer (Backing->SetUuid, BCACHE_UUID_SIZE) && OwnersHasOurLabel (Backing) &&
         (CompareMem (Backing->Label, Job->CacheMember.Label, BCACHE_LABEL_SIZE) == 0);
}

CACHE_USE
MembersJudgeOwners (IN JOB *Job)
{
  STATIC CONST CACHE_USE Uses[] = {
    [OwnersOnlyThese] = CacheOurs, [OwnersOthersToo] = CacheShared, [OwnersUnsure] = CacheUnsure
  };
  CONST BCACHE_MEMBER *Backing = &Job->BackingMember;

  if (!JobIsPaired (Job) && !WasDetachedFrom (Job)) {
    return CacheForeign;
  }

  return Uses[OwnersOfCache (Job->Host, &Job->CacheMember, &Backing, 1)];
}
