/** @file
  What may be done with what was found.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/VolumeLib.h>

VOLUME_VERDICT
VolumeDecide (IN CONST VOLUME_FACTS *Facts)
{
  if (!Facts->HasBacking && !Facts->HasCache) {
    return VerdictNotClaimed;
  }

  if (Facts->Unsupported) {
    return VerdictUnsupported;
  }

  if (!Facts->HasBacking) {
    return VerdictCacheOnly;
  }

  if ((Facts->State == BcacheStateNone) || (Facts->State == BcacheStateStale)) {
    return VerdictUncached;
  }

  if (Facts->HasCache && Facts->CacheUsable) {
    return Facts->CacheDoubtful ? VerdictReadOnly : VerdictCached;
  }

  if (Facts->State == BcacheStateDirty) {
    return (Facts->Choice == VolumeChoiceSalvage) ? VerdictSalvage : VerdictDirtyWithoutCache;
  }

  // In writeback mode a flushed write can return before the dirty flag lands, so clean proves nothing.
  if ((Facts->Mode == BcacheModeWriteback) && (Facts->Choice != VolumeChoiceRunUncached)) {
    return (Facts->Choice == VolumeChoiceSalvage) ? VerdictSalvage : VerdictNeedsConsent;
  }

  return VerdictDegraded;
}

BOOLEAN
VolumeIsReadable (IN CONST VOLUME *Volume)
{
  return (Volume->Verdict == VerdictUncached) || (Volume->Verdict == VerdictCached) ||
         (Volume->Verdict == VerdictDegraded) || (Volume->Verdict == VerdictReadOnly) ||
         (Volume->Verdict == VerdictSalvage);
}

BOOLEAN
VolumeIsWritable (IN CONST VOLUME *Volume)
{
  if (Volume->Verdict == VerdictCached) {
    return !Volume->Backing->Device->ReadOnly && !Volume->Cache->Device->ReadOnly;
  }

  return ((Volume->Verdict == VerdictUncached) || (Volume->Verdict == VerdictDegraded)) &&
         !Volume->Backing->Device->ReadOnly;
}
