/** @file
  Puts a verdict into words: the drive, the cause and what to do.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/TextLib.h>
#include <Library/VolumeLib.h>

/// Nothing on a member says where its partner is, so a partner that we do not see may be healthy.
#define MAY_BE_STACKED " (one inside LUKS, LVM or RAID is left to Linux)"

STATIC CONST CHAR8 *CONST mVerdictNames[VerdictCount] = {
  [VerdictNotClaimed] = "not-claimed",
  [VerdictUnsupported] = "unsupported",
  [VerdictCacheOnly] = "cache-only",
  [VerdictUncached] = "uncached",
  [VerdictReadOnly] = "read-only",
  [VerdictCached] = "cached",
  [VerdictDirtyWithoutCache] = "dirty-without-cache",
  [VerdictNeedsConsent] = "needs-consent",
  [VerdictDegraded] = "degraded",
  [VerdictSalvage] = "salvage",
};

CONST CHAR8 *
VolumeVerdictName (IN VOLUME_VERDICT Verdict)
{
  return mVerdictNames[Verdict];
}

VOID
VolumeName (IN CONST VOLUME *Volume, OUT CHAR8 *Buffer, IN UINTN Size)
{
  CONST BCACHE_MEMBER *Head = (Volume->Backing != NULL) ? Volume->Backing : Volume->Culprit;
  TEXT Text = TextStart (Buffer, Size);

  TextAppendUntrusted (&Text, Head->Label, sizeof (Head->Label));
  if (Text.Length == 0) {
    Text.Size = MIN (Size, sizeof ("01234567"));
    TextAppendUuid (&Text, Head->DeviceUuid);
  }
}

STATIC CONST CHAR8 *
AdviceForUnsupported (IN BCACHE_STATUS Cause)
{
  switch (Cause) {
    case BcacheDuplicate:
      return "Unplug the copy and restart";
    case BcacheUnknownVersion:
    case BcacheUnknownFeature:
    case BcachePastLimit:
    case BcacheOutOfMemory:
      return "Update TierCache, or open it from a Linux live system";
    default:
      return "Image the drive before any repair, then run 'tiercache inspect' from a Linux live system";
  }
}

STATIC VOID
AppendFigures (IN OUT TEXT *Text, IN CONST BCACHE_FIGURES *Figures)
{
  TextAppend (Text, "replayed ");
  TextAppendNumber (Text, Figures->JournalKeys);
  TextAppend (Text, (Figures->JournalKeys == 1) ? " journal key, checked " : " journal keys, checked ");
  TextAppendNumber (Text, Figures->Nodes);
  TextAppend (Text, (Figures->Nodes == 1) ? " node, " : " nodes, ");
  TextAppendSize (Text, Figures->DirtyBytes);
  TextAppend (Text, " only in cache");
}

STATIC CONST CHAR8 *
Finding (IN CONST VOLUME *Volume)
{
  if (Volume->Verdict == VerdictCacheOnly) {
    return "is a cache whose slow drive is detached or not visible" MAY_BE_STACKED;
  }

  if ((Volume->Verdict == VerdictUncached) && (Volume->Backing->State == BcacheStateStale)) {
    if (Volume->Cache == NULL) {
      return "has all the data, and a cache that is not visible" MAY_BE_STACKED;
    }

    return (Volume->Backing->Sequence == BCACHE_STAMP_RUNNING)
             ? "has all the data, but was not shut down in good order, so its cache is not trusted"
             : "has run without its cache";
  }

  if (Volume->Verdict == VerdictUncached) {
    return (Volume->Cache != NULL) ? "has not used its cache yet" : "has no cache attached";
  }

  return BcacheStatusText (Volume->Cause);
}

STATIC VOID
AppendOutcome (IN OUT TEXT *Text, IN CONST VOLUME *Volume)
{
  // Nothing is wrong with the drives, so this needs no warning.
  switch ((Volume->Cause == BcacheMovedOn) ? VerdictUncached : Volume->Verdict) {
    case VerdictUnsupported:
      TextAppend (Text, "; not started. ");
      TextAppend (Text, AdviceForUnsupported (Volume->Cause));
      break;
    case VerdictCacheOnly:
      TextAppend (Text, "; left untouched. Connect the slow drive, or reuse the cache with 'tiercache attach'");
      break;
    case VerdictUncached:
      TextAppend (Text, "; running uncached. ");
      TextAppend (
        Text,
        (Volume->Cache != NULL) ? "Linux attaches the cache when it starts the volume"
                                : "To cache it, connect its fast drive or run 'tiercache attach'. "
                                  "If that drive is dead, run 'tiercache disable'");
      break;
    case VerdictReadOnly:
      TextAppend (
        Text,
        "; read-only, as Linux might read it differently. Copy it with 'tiercache export' from a Linux live system");
      break;
    case VerdictDirtyWithoutCache:
      TextAppend (Text, "; not started, as the newest data is only in the cache. ");
      TextAppend (Text, (Volume->Cache == NULL) ? "Reconnect the fast drive. If it is dead, rescue" : "Rescue");
      TextAppend (Text, " files with 'Open read-only for salvage' in setup or 'tiercache export --salvage'");
      break;
    case VerdictNeedsConsent:
      TextAppend (Text, "; not started, as writeback mode may have left the last writes in the cache. ");
      TextAppend (
        Text, (Volume->Cache == NULL) ? "Reconnect the fast drive. If it is dead, choose" : "To give them up, choose");
      TextAppend (Text, " 'Run without the cache' in setup");
      break;
    case VerdictDegraded:
      TextAppend (Text, "; warning: running uncached. Check the fast drive");
      TextAppend (
        Text,
        (Volume->Cache == NULL) ? ". If it is dead, run 'tiercache disable'"
                                : ", and run 'tiercache attach'. If it is dead, run 'tiercache disable'");
      break;
    case VerdictSalvage:
      TextAppend (
        Text,
        "; read-only salvage view, in which files may be old or damaged. Copy what you need, and run nothing from it");
      break;
    default:
      break;
  }

  if (
    (Volume->Cache == NULL) &&
    ((Volume->Verdict == VerdictDirtyWithoutCache) || (Volume->Verdict == VerdictNeedsConsent))) {
    TextAppend (Text, ", and then run 'tiercache disable'");
  }
}

VOID
VolumeDescribe (IN CONST VOLUME *Volume, OUT CHAR8 *Buffer, IN UINTN Size)
{
  TEXT Text = TextStart (Buffer, Size);
  CHAR8 Name[BCACHE_LABEL_SIZE + 1];

  if (Volume->Verdict != VerdictNotClaimed) {
    VolumeName (Volume, Name, sizeof (Name));
    TextAppend (&Text, Name);
    TextAppend (&Text, ": ");
  }

  if (Volume->Verdict == VerdictCached) {
    AppendFigures (&Text, &Volume->Figures);
    return;
  }

  TextAppend (&Text, Volume->Culprit->Device->Name);
  TextAppend (&Text, " ");
  TextAppend (&Text, Finding (Volume));
  if ((Volume->Cause == BcacheCacheAbsent) && (Volume->Verdict != VerdictUncached)) {
    TextAppend (&Text, MAY_BE_STACKED);
  }

  AppendOutcome (&Text, Volume);
}
