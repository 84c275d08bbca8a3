/** @file
  Finds out whose a cache is, before anybody erases it.

  A volume gets a new UUID whenever it runs uncached, so its cache may list it several times under one label.
  Such an entry may also be a clone that is still in use.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Members.h"

#include <Library/BaseMemoryLib.h>

/// Ends the walk of a table that lists one UUID twice.
#define MAX_NAMESAKES 256

/** Labels that we gave are random, so only a volume and its clones share one. **/
STATIC BOOLEAN
HasOurLabel (IN CONST BCACHE_MEMBER *Backing)
{
  return CompareMem (Backing->Label, LABEL_PREFIX, strlen (LABEL_PREFIX)) == 0;
}

/** A detach clears the backing's set UUID. The label that both were given still pairs them. **/
STATIC BOOLEAN
WasDetachedFrom (IN CONST JOB *Job)
{
  CONST BCACHE_MEMBER *Backing = &Job->BackingMember;

  return JobHasVolume (Job) && (Backing->State == BcacheStateNone) &&
         IsZeroBuffer (Backing->SetUuid, BCACHE_UUID_SIZE) && HasOurLabel (Backing) &&
         (CompareMem (Backing->Label, Job->CacheMember.Label, BCACHE_LABEL_SIZE) == 0);
}

/** Tells whether the backing already has every byte that the map calls dirty. **/
STATIC BOOLEAN
IsWrittenBack (IN BCACHE_MAP *Map, IN CONST BCACHE_MEMBER *Backing)
{
  STATIC UINT8 Cached[SIZE_1MB];
  STATIC UINT8 Stored[SIZE_1MB];
  BCACHE_DEVICE *Device = Backing->Device;
  BCACHE_EXTENT Extent;

  for (UINT64 Offset = 0; Offset < Backing->VolumeSize; Offset += Extent.Length) {
    if (BcacheLookup (Map, Offset, Backing->VolumeSize - Offset, &Extent) != BcacheOk) {
      return FALSE;
    }

    if (Extent.Place == BcachePlaceDirty) {
      Extent.Length = MIN (Extent.Length, sizeof (Cached));
      if (
        (BcacheRead (Map, Offset, Extent.Length, Cached) != BcacheOk) ||
        !Device->Read (Device, Backing->DataOffset + Offset, Extent.Length, Stored) ||
        (CompareMem (Cached, Stored, Extent.Length) != 0)) {
        return FALSE;
      }
    }
  }

  return TRUE;
}

/** Reads the cache as the job's backing would if it had this UUID. Redundant asks for IsWrittenBack(). **/
STATIC BCACHE_STATUS
ReadCacheAs (IN JOB *Job, IN CONST UINT8 *DeviceUuid, OUT BCACHE_FIGURES *Figures, OUT BOOLEAN *Redundant OPTIONAL)
{
  BCACHE_MEMBER Backing = Job->BackingMember;
  BCACHE_MAP *Map;
  BCACHE_STATUS Status;

  CopyMem (Backing.DeviceUuid, DeviceUuid, BCACHE_UUID_SIZE);
  CopyMem (Backing.SetUuid, Job->CacheMember.SetUuid, BCACHE_UUID_SIZE);
  Status = BcacheOpenMap (Job->Host, &Job->CacheMember, &Backing, 0, Figures, &Map);
  if (Redundant != NULL) {
    *Redundant = (Status == BcacheOk) && IsWrittenBack (Map, &Backing);
  }

  BcacheCloseMap (Map);
  return Status;
}

/** Tells whether every other entry with the backing's label can be dropped without loss. **/
STATIC BOOLEAN
NamesakesAreSpent (IN JOB *Job)
{
  BCACHE_FIGURES Figures;
  UINT8 Uuid[BCACHE_UUID_SIZE];
  BOOLEAN Spent = TRUE;

  // A UUID that is not listed leads to the first namesake.
  Job->Host->Random (Job->Host, Uuid);
  (VOID) ReadCacheAs (Job, Uuid, &Figures, NULL);
  for (UINTN Count = 0; Spent && !IsZeroBuffer (Figures.NextNamesake, BCACHE_UUID_SIZE); Count++) {
    CopyMem (Uuid, Figures.NextNamesake, BCACHE_UUID_SIZE);
    if (CompareMem (Uuid, Job->BackingMember.DeviceUuid, BCACHE_UUID_SIZE) == 0) {
      (VOID) ReadCacheAs (Job, Uuid, &Figures, NULL);
    } else {
      (VOID) ReadCacheAs (Job, Uuid, &Figures, &Spent);
      Spent = Spent && HasOurLabel (&Job->BackingMember);
    }

    Spent = Spent && (Count < MAX_NAMESAKES);
  }

  return Spent;
}

CACHE_USE
MembersJudgeOwners (IN JOB *Job)
{
  BCACHE_FIGURES Figures;
  BCACHE_STATUS Status;

  if (!JobIsPaired (Job) && !WasDetachedFrom (Job)) {
    return CacheForeign;
  }

  Status = ReadCacheAs (Job, Job->BackingMember.DeviceUuid, &Figures, NULL);
  if (Status == BcacheNeverRun) {
    return CacheOurs;
  }

  if (Figures.OtherVolumes != 0) {
    return CacheShared;
  }

  return (((Status == BcacheOk) || (Status == BcacheNotListed)) && NamesakesAreSpent (Job)) ? CacheOurs : CacheUnsure;
}
