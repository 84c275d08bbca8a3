/** @file
  Plans to part a volume from its cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Release.h"
#include "Common/Owners.h"
#include "Common/Refusal.h"

STATIC BOOLEAN
WriteBack (IN VOID *Context)
{
  JOB *Job = Context;
  BCACHE_STATUS Status = BcacheWriteBack (Job->Volume.Map);

  return (Status == BcacheOk) ||
         REFUSE ("The write-back to %s failed (%s).", Job->Backing->Name, BcacheStatusName (Status));
}

/** Stale, unlike none, keeps the set UUID, by which a repeated job knows the cache that it may erase. **/
STATIC BOOLEAN
MarkStale (IN VOID *Context)
{
  JOB *Job = Context;

  return (BcacheReleaseBacking (Job->Host, &Job->BackingMember, BcacheStateStale) == BcacheOk) ||
         REFUSE ("The superblock of %s cannot be written.", Job->Backing->Name);
}

BOOLEAN
ReleaseCheckHistory (IN OUT JOB *Job)
{
  CONST BCACHE_MEMBER *Backing = &Job->BackingMember;

  // A dirty backing says itself that the cache is newer. A running volume is checked once Linux has let go.
  if (
    !Job->NeedsWriteBack || !Job->VolumeIsOpen || (Backing->State == BcacheStateDirty) ||
    ((Job->Flags & JOB_TRUST_CACHE) != 0) ||
    (OwnersBackingMatches (Job->Volume.Map, Backing, BcachePlaceDirty) &&
     OwnersBackingMatches (Job->Volume.Map, Backing, BcachePlaceClean))) {
    return TRUE;
  }

  if ((Job->Flags & JOB_DISCARD_DIRTY) == 0) {
    return REFUSE (
      "%s is marked as complete, but its cache %s holds other data. If the slow drive was restored from a backup or "
      "written directly, --discard-dirty keeps it as it is. If it was not, the power failed in writeback mode, and "
      "--trust-cache writes the cache's data back.",
      Job->Backing->Name,
      Job->Cache->Name);
  }

  Job->NeedsWriteBack = FALSE;
  PlanNote (&Job->Plan, "%s is kept as it is. Whatever only its cache holds is lost.", Job->Backing->Name);
  return TRUE;
}

VOID
ReleasePlanWriteBack (IN OUT JOB *Job)
{
  if (Job->NeedsWriteBack) {
    PlanStep (&Job->Plan, "Write everything that only %s holds back to %s.", Job->Cache->Name, Job->Backing->Name);
    PlanCall (&Job->Plan, WriteBack, Job, Job->BackingMember.DataOffset, Job->Backing->Size);
  }
}

VOID
ReleasePlan (IN OUT JOB *Job)
{
  ReleasePlanWriteBack (Job);

  // A stale backing too: it may still have the UUID that its cache lists, and Linux's stop may make it clean.
  if (Job->BackingMember.State != BcacheStateNone) {
    PlanStep (&Job->Plan, "Mark %s as running without a cache.", Job->Backing->Name);
    PlanCall (&Job->Plan, MarkStale, Job, BCACHE_SUPERBLOCK_OFFSET, BCACHE_SUPERBLOCK_OFFSET + Job->Backing->BlockSize);
  }
}
