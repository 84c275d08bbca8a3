/** @file
  Starts a volume from the firmware's table, where Linux's view allows it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Assembly.h"
#include "Common/Host.h"
#include "Runtime/Kernel.h"
#include "Boot/Problem.h"

#include <Library/VolumeLib.h>
#include <stdio.h>
#include <string.h>

#define STARTED  STATE_FOLDER "started/%s"
#define REJECTED STATE_FOLDER "rejected/%s"

BOOLEAN
AssemblyIsPending (IN CONST HAND_OFF_VOLUME *Entry)
{
  return HandOffHas (&Entry->Backing) && !SystemHas (SystemPath (STARTED, UuidText (Entry->Backing.DeviceUuid).Text));
}

BOOLEAN
AssemblyIsForbidden (IN CONST HAND_OFF_VOLUME *Entry)
{
  return (Entry->Verdict == VerdictReadOnly) || (Entry->Verdict == VerdictSalvage);
}

BOOLEAN
AssemblyRejected (IN CONST BCACHE_MEMBER *Cache)
{
  return SystemHas (SystemPath (REJECTED, UuidText (Cache->DeviceUuid).Text));
}

STATIC VOID
Conclude (IN CONST HAND_OFF_VOLUME *Entry, IN CONST BCACHE_MEMBER *Backing)
{
  if (KernelRuns (Backing)) {
    SystemRecord (SystemPath (STARTED, UuidText (Entry->Backing.DeviceUuid).Text), "");
    ProblemClear (Entry);
    return;
  }

  ProblemRecord (
    Entry,
    Backing,
    "%s: Linux did not start %s. 'dmesg' gives its reason; 'tiercache export' from a live system can copy the volume.",
    Entry->Name,
    Backing->Device->Name);
}

/** The kernel never runs a clean or dirty backing without its cache, whatever becomes of that. **/
STATIC VOID
StartPair (IN CONST HAND_OFF_VOLUME *Entry, IN CONST BCACHE_MEMBER *Backing, IN CONST BCACHE_MEMBER *Cache OPTIONAL)
{
  if (Cache != NULL) {
    KernelRegister (Cache);
  }

  KernelRegister (Backing);
  Conclude (Entry, Backing);
}

/** Returns BcacheOk for a sound cache that lists the backing. **/
STATIC BCACHE_STATUS
Examine (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Backing)
{
  BCACHE_FIGURES Figures;
  BCACHE_MAP *Map = NULL;
  BCACHE_STATUS Status = BcacheOpenMap (&gHost, Cache, Backing, 0, &Figures, &Map);

  BcacheCloseMap (Map);
  return (Figures.Doubt != BcacheOk) ? Figures.Doubt : Status;
}

/** Starts a backing that needs no cache. The kernel then attaches a sound one, with nothing cached. **/
STATIC VOID
StartAlone (IN CONST HAND_OFF_VOLUME *Entry, IN OUT BCACHE_MEMBER *Backing, IN CONST BCACHE_MEMBER *Cache OPTIONAL)
{
  // A cache in use cannot be examined, and may list the backing.
  BCACHE_STATUS Status = (Cache == NULL) ? BcacheCacheAbsent : KernelHas (Cache) ? BcacheOk : Examine (Cache, Backing);
  BOOLEAN Sound = (Status == BcacheOk) || (Status == BcacheNeverRun) || (Status == BcacheNotListed);

  // Linux writes "clean" before it retires the old contents. Under a new UUID, a reset in between revives nothing.
  if (((Status == BcacheOk) || (Backing->State == BcacheStateClean)) && !KernelMarkStale (Backing)) {
    ProblemRecord (
      Entry, Backing, "%s: %s could not be marked stale. Check that drive.", Entry->Name, Backing->Device->Name);
    return;
  }

  KernelRegister (Backing);
  if (Sound) {
    KernelRegister (Cache);
  } else if (Cache != NULL) {
    SystemRecord (SystemPath (REJECTED, UuidText (Cache->DeviceUuid).Text), "");
    Note (
      "%s: running uncached, because %s %s. Run 'tiercache attach' to format it afresh.",
      Entry->Name,
      Cache->Device->Name,
      BcacheStatusText (Status));
  } else if (Backing->State == BcacheStateStale) {
    Note (
      "%s: running uncached, because the cache drive is missing. It is attached again when it returns.", Entry->Name);
  }

  Conclude (Entry, Backing);
}

STATIC VOID
RecordRefusal (IN CONST HAND_OFF_VOLUME *Entry, IN CONST VOLUME *Volume)
{
  CHAR8 Finding[2 * VOLUME_MESSAGE_SIZE];
  CHAR8 WayOut[256] = "";

  if ((Volume->Cause == BcacheCacheAbsent) && HandOffHas (&Entry->Cache)) {
    snprintf (
      Finding,
      sizeof (Finding),
      "%s: Linux does not see the cache drive (%s %s), though firmware did%s. "
      "Add its driver to the initramfs, or boot with tiercache.wait=60 if it is slow",
      Entry->Name,
      Entry->Cache.Model,
      Entry->Cache.Serial,
      (Volume->Verdict == VerdictDirtyWithoutCache) ? ", and the newest data is only there" : "");
  } else if (Volume->Verdict == VerdictDegraded) {
    snprintf (
      Finding,
      sizeof (Finding),
      "%s: %s %s",
      Entry->Name,
      Volume->Culprit->Device->Name,
      BcacheStatusText (Volume->Cause));
  } else {
    VolumeDescribe (Volume, Finding, sizeof (Finding));
  }

  if ((Volume->Verdict == VerdictDegraded) || (Volume->Verdict == VerdictNeedsConsent)) {
    snprintf (
      WayOut,
      sizeof (WayOut),
      " To go on without the cache, run 'tiercache-disk run-uncached %s'.",
      Volume->Backing->Device->Name);
  }

  ProblemRecord (Entry, Volume->Backing, "%s.%s", Finding, WayOut);
}

/** Spares the usual boot a second verification. **/
STATIC BOOLEAN
IsKnownGood (
  IN CONST HAND_OFF_VOLUME *Entry, IN SCAN *Scan, IN CONST BCACHE_MEMBER *Backing, IN CONST BCACHE_MEMBER *Cache)
{
  BOOLEAN Verified =
    (Entry->Verdict == VerdictCached) && (memcmp (Entry->Cache.DeviceUuid, Cache->DeviceUuid, BCACHE_UUID_SIZE) == 0);

  return (Verified || KernelHas (Cache)) && !ScanHasClone (Scan, Backing) && !ScanHasClone (Scan, Cache) &&
         ((Backing->State == BcacheStateClean) || (Backing->State == BcacheStateDirty));
}

VOID
AssemblyStart (IN CONST HAND_OFF_VOLUME *Entry, IN OUT SCAN *Scan, IN OUT BCACHE_MEMBER *Backing)
{
  BCACHE_MEMBER *Cache = ScanFindCache (Scan, Backing);
  BOOLEAN RanUncached = Entry->Verdict == VerdictDegraded;
  BOOLEAN Consented = RanUncached && (Entry->Mode == BcacheModeWriteback);
  VOLUME Volume;

  if (KernelRuns (Backing)) {
    Conclude (Entry, Backing);
    return;
  }

  // A backing that the owner has since cut loose from its cache is beyond doubt again.
  if (AssemblyIsForbidden (Entry) && (Backing->State != BcacheStateStale)) {
    ProblemRecord (Entry, Backing, "%s. Linux leaves it untouched.", Entry->Message);
    return;
  }

  if ((Cache != NULL) && IsKnownGood (Entry, Scan, Backing, Cache)) {
    StartPair (Entry, Backing, Cache);
    return;
  }

  VolumeOpen (
    &Volume, &gHost, Backing, Scan->List, Scan->Count, Consented ? VolumeChoiceRunUncached : VolumeChoiceNone);
  if ((Volume.Verdict == VerdictUncached) || ((Volume.Verdict == VerdictDegraded) && RanUncached)) {
    StartAlone (Entry, Backing, Cache);
  } else if (
    (Volume.Verdict == VerdictCached) ||
    ((Volume.Verdict == VerdictUnsupported) && (Volume.Cause != BcacheDuplicate))) {
    // What is beyond our limits may be within the kernel's.
    StartPair (Entry, Backing, Cache);
  } else {
    RecordRefusal (Entry, &Volume);
  }

  VolumeClose (&Volume);
}
