/** @file
  Finds out whose a job's cache is, before the job erases it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/CacheUse.h"
#include "Common/Contents.h"
#include "Common/Owners.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>

CONST UINT8 gEraseMark[MAX_BLOCK_SIZE] = "TierCache was erasing this cache. Nothing on it is needed.\n";

/**
  A detach clears the backing's set UUID. The label that both were given still pairs them. A cache that failed before
  Linux could strike the backing out also still lists it.
**/
STATIC BOOLEAN
WasDetachedFrom (IN CONST JOB *Job)
{
  CONST BCACHE_MEMBER *Backing = &Job->BackingMember;
  UINT8 Listed[BCACHE_UUID_SIZE];

  return JobHasVolume (Job) && (Backing->State == BcacheStateNone) &&
         IsZeroBuffer (Backing->SetUuid, BCACHE_UUID_SIZE) &&
         ((OwnersHasOurLabel (Backing) &&
           (CompareMem (Backing->Label, Job->CacheMember.Label, BCACHE_LABEL_SIZE) == 0)) ||
          OwnersLastUuid (Job->Host, &Job->CacheMember, Backing, Listed));
}

/** A detached backing needs nothing of a cache. Dirty data that it lacks may be that of a clone with its UUID. **/
STATIC BOOLEAN
MayServeClone (IN JOB *Job)
{
  BCACHE_MEMBER Attached = Job->BackingMember;
  BCACHE_FIGURES Figures;
  BCACHE_MAP *Map;
  BOOLEAN May;

  CopyMem (Attached.SetUuid, Job->CacheMember.SetUuid, BCACHE_UUID_SIZE);
  May = (BcacheOpenMap (Job->Host, &Job->CacheMember, &Attached, 0, &Figures, &Map) == BcacheOk) &&
        (Figures.DirtyBytes != 0) && !OwnersBackingMatches (Map, &Attached, BcachePlaceDirty);
  BcacheCloseMap (Map);
  return May;
}

/** A cache of ours that has never run is not unused: it was made for a volume, which Linux has yet to start. **/
STATIC BOOLEAN
IsUnused (IN JOB *Job)
{
  CONST BCACHE_MEMBER *Cache = &Job->CacheMember;

  return (Cache->Status == BcacheOk) && (Cache->Initialised || !OwnersHasOurLabel (Cache)) &&
         (OwnersOfCache (Job->Host, Cache, NULL, 0) == OwnersOnlyThese);
}

STATIC CACHE_USE
FindOwners (IN JOB *Job)
{
  STATIC CONST CACHE_USE Uses[] = {
    [OwnersOnlyThese] = CacheOurs, [OwnersOthersToo] = CacheShared, [OwnersUnsure] = CacheUnsure
  };
  CONST BCACHE_MEMBER *Backing = &Job->BackingMember;
  CACHE_OWNERS Owners;

  if (!JobIsPaired (Job) && !WasDetachedFrom (Job)) {
    return IsUnused (Job) ? CacheUnused : CacheForeign;
  }

  Owners = OwnersOfCache (Job->Host, &Job->CacheMember, &Backing, 1);
  return ((Owners == OwnersOnlyThese) && !JobIsPaired (Job) && MayServeClone (Job)) ? CacheUnsure : Uses[Owners];
}

STATIC BOOLEAN
Examine (IN JOB *Job, OUT CACHE_USE *Use)
{
  CONST BCACHE_MEMBER *Cache = &Job->CacheMember;
  UINT8 Start[BCACHE_SUPERBLOCK_OFFSET + MAX_BLOCK_SIZE];
  BOOLEAN Blank;

  if ((Cache->Status != BcacheNotBcache) && (Cache->Role == BcacheRoleBacking)) {
    *Use = CacheIsBacking;
    return TRUE;
  }

  if ((Cache->Status != BcacheNotBcache) && (Cache->Role == BcacheRoleCache)) {
    *Use = FindOwners (Job);

    // An MBR leaves the superblock whole, so the drive may have been put to new use.
    if ((*Use != CacheForeign) && (*Use != CacheShared) && GptHasAnyTable (Job->Cache)) {
      *Use = CacheHoldsData;
    }

    return TRUE;
  }

  if (!ContentsAreBlank (Job->Cache, &Blank) || !ReadOrRefuse (Job->Cache, 0, sizeof (Start), Start)) {
    return FALSE;
  }

  *Use = Blank ? CacheBlank : CacheHoldsData;
  if (
    IsZeroBuffer (Start, BCACHE_SUPERBLOCK_OFFSET) &&
    (CompareMem (Start + BCACHE_SUPERBLOCK_OFFSET, gEraseMark, BCACHE_SECTOR_SIZE) == 0)) {
    *Use = CacheHalfErased;
  }

  return TRUE;
}

STATIC BOOLEAN
CheckNotForeign (IN CONST JOB *Job, IN CACHE_USE Use)
{
  if (Use == CacheIsBacking) {
    return REFUSE (
      "%s is the slow drive of a volume, but was given as the fast drive. Check that --cache and --backing are not "
      "swapped.",
      Job->Cache->Name);
  }

  if (Use == CacheForeign) {
    return REFUSE (
      "%s serves another volume, and may hold the only copy of some of its data. Each volume needs a cache of its own. "
      "To cache both, run `tiercache disable` on that volume, divide the fast drive into two partitions, and name one "
      "for each. If that volume is gone for good, erase the cache's signature with `wipefs --all`.",
      Job->Cache->Name);
  }

  return TRUE;
}

BOOLEAN
CacheUseFind (IN JOB *Job, OUT CACHE_USE *Use)
{
  return Examine (Job, Use) && CheckNotForeign (Job, *Use);
}
