/** @file
  Pairs members by the UUIDs on them, and gathers the facts for the decision.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/BaseMemoryLib.h>
#include <Library/VolumeLib.h>

BOOLEAN
VolumeIsCacheOf (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Member)
{
  return (Cache->Role == BcacheRoleCache) && (Cache != Member) && !IsZeroBuffer (Cache->SetUuid, BCACHE_UUID_SIZE) &&
         (CompareMem (Cache->SetUuid, Member->SetUuid, BCACHE_UUID_SIZE) == 0);
}

BCACHE_MEMBER *
VolumeFindCache (IN CONST BCACHE_MEMBER *Member, IN BCACHE_MEMBER *CONST *Members, IN UINTN Count)
{
  UINTN Index;

  for (Index = 0; Index < Count; Index++) {
    if (VolumeIsCacheOf (Members[Index], Member)) {
      return Members[Index];
    }
  }

  return NULL;
}

/** Two caches of one set are as ambiguous as two devices with one UUID. **/
BOOLEAN
VolumeHasClone (IN CONST BCACHE_MEMBER *Member OPTIONAL, IN BCACHE_MEMBER *CONST *Members, IN UINTN Count)
{
  UINTN Index;

  if (Member == NULL) {
    return FALSE;
  }

  for (Index = 0; Index < Count; Index++) {
    if (
      (Members[Index] != Member) && BcacheIsMember (Members[Index]->Status) &&
      (CompareMem (Members[Index]->DeviceUuid, Member->DeviceUuid, BCACHE_UUID_SIZE) == 0)) {
      return TRUE;
    }
  }

  return (Member->Role == BcacheRoleCache) && (VolumeFindCache (Member, Members, Count) != NULL);
}

STATIC BOOLEAN
CacheCounts (IN CONST BCACHE_MEMBER *Backing OPTIONAL)
{
  return (Backing != NULL) && (Backing->Status == BcacheOk) &&
         ((Backing->State == BcacheStateClean) || (Backing->State == BcacheStateDirty));
}

BOOLEAN
VolumeIsHeadedBy (IN CONST BCACHE_MEMBER *Member, IN BCACHE_MEMBER *CONST *Members, IN UINTN Count)
{
  UINTN Index;

  for (Index = 0; Index < Count; Index++) {
    if ((Members[Index]->Role == BcacheRoleBacking) && VolumeIsCacheOf (Member, Members[Index])) {
      return FALSE;
    }
  }

  return TRUE;
}

BOOLEAN
VolumeIsOutdated (IN CONST VOLUME *Volume, IN BCACHE_MEMBER *CONST *Members, IN UINTN Count)
{
  if (Volume->Backing == NULL) {
    return (Volume->Cache != NULL) && !VolumeIsHeadedBy (Volume->Cache, Members, Count);
  }

  if (VolumeHasClone (Volume->Backing, Members, Count) || VolumeHasClone (Volume->Cache, Members, Count)) {
    return Volume->Verdict != VerdictUnsupported;
  }

  return (Volume->Cause == BcacheDuplicate) ||
         (CacheCounts (Volume->Backing) && (VolumeFindCache (Volume->Backing, Members, Count) != Volume->Cache));
}

STATIC BOOLEAN
Blame (IN OUT VOLUME *Volume, IN BCACHE_MEMBER *Culprit, IN BCACHE_STATUS Cause)
{
  Volume->Culprit = Culprit;
  Volume->Cause = Cause;
  return TRUE;
}

/** Looks for what rules a volume out on its superblocks alone. **/
STATIC BOOLEAN
FindUnsupported (IN OUT VOLUME *Volume, IN BCACHE_MEMBER *Head, IN BCACHE_MEMBER *CONST *Members, IN UINTN Count)
{
  if (Head->Status != BcacheOk) {
    return Blame (Volume, Head, Head->Status);
  }

  if (VolumeHasClone (Head, Members, Count)) {
    return Blame (Volume, Head, BcacheDuplicate);
  }

  if (VolumeHasClone (Volume->Cache, Members, Count)) {
    return Blame (Volume, Volume->Cache, BcacheDuplicate);
  }

  return (Volume->Cache != NULL) && BcacheIsBeyondUs (Volume->Cache->Status) &&
         Blame (Volume, Volume->Cache, Volume->Cache->Status);
}

/** Tells whether the backing was restored from a backup, or was cut off while its stale mark was missing. **/
STATIC BOOLEAN
CacheHasMovedOn (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Backing)
{
  return (Cache->Status == BcacheOk) && Cache->Initialised && !BcacheNeedsCache (Backing) &&
         (Backing->Sequence != BCACHE_STAMP_NONE) && (Backing->Sequence != Cache->Sequence);
}

STATIC VOID
VerifyCache (IN OUT VOLUME *Volume, IN OUT VOLUME_FACTS *Facts)
{
  BCACHE_STATUS Status;

  if (Volume->Cache == NULL) {
    Blame (Volume, Volume->Backing, BcacheCacheAbsent);
    return;
  }

  if (CacheHasMovedOn (Volume->Cache, Volume->Backing)) {
    Blame (Volume, Volume->Cache, BcacheMovedOn);
    return;
  }

  Status = BcacheOpenMap (Volume->Host, Volume->Cache, Volume->Backing, 0, &Volume->Figures, &Volume->Map);
  Facts->Unsupported = BcacheIsBeyondUs (Status);
  Facts->CacheUsable = Status == BcacheOk;
  Facts->CacheDoubtful = Volume->Figures.Doubt != BcacheOk;
  Blame (Volume, Volume->Cache, Facts->CacheUsable ? Volume->Figures.Doubt : Status);
  if (!Facts->CacheUsable) {
    Volume->Figures.DirtyBytes = 0;
  }
}

VOID
VolumeOpen (
  OUT VOLUME *Volume,
  IN BCACHE_HOST *Host,
  IN BCACHE_MEMBER *Head,
  IN BCACHE_MEMBER *CONST *Members,
  IN UINTN Count,
  IN VOLUME_CHOICE Choice)
{
  VOLUME_FACTS Facts;

  ZeroMem (Volume, sizeof (*Volume));
  Volume->Host = Host;
  Volume->Culprit = Head;
  if (Head->Role == BcacheRoleCache) {
    Volume->Cache = Head;
  } else if (BcacheIsMember (Head->Status)) {
    Volume->Backing = Head;
    Volume->Cache = VolumeFindCache (Head, Members, Count);
  }

  ZeroMem (&Facts, sizeof (Facts));
  Facts.HasBacking = Volume->Backing != NULL;
  Facts.HasCache = Volume->Cache != NULL;
  Facts.State = Head->State;
  Facts.Mode = Head->Mode;
  Facts.Choice = Choice;
  Facts.Unsupported = FindUnsupported (Volume, Head, Members, Count);
  if (!Facts.Unsupported && CacheCounts (Volume->Backing)) {
    VerifyCache (Volume, &Facts);
  }

  Volume->Verdict = VolumeDecide (&Facts);

  // Where even this fails, salvage shows the backing alone.
  if ((Volume->Verdict == VerdictSalvage) && (Volume->Cache != NULL)) {
    (VOID) BcacheOpenMap (Host, Volume->Cache, Volume->Backing, BCACHE_OPEN_SALVAGE, &Volume->Figures, &Volume->Map);
  }
}

VOID
VolumeClose (IN OUT VOLUME *Volume)
{
  BcacheCloseMap (Volume->Map);
  Volume->Map = NULL;
  Volume->Verdict = VerdictNotClaimed;
}
