/** @file
  Starts the volumes in the firmware's table, where Linux's view of the drives allows it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Listed.h"
#include "Boot/Problem.h"
#include "Boot/Root.h"
#include "Boot/Stacked.h"
#include "Boot/Start.h"
#include "Common/Device.h"
#include "Common/LibraryServices.h"
#include "Runtime/Kernel.h"
#include "Runtime/Mark.h"
#include "System/State.h"

#include <Library/VolumeLib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument names a new variable.
#define FOR_EACH_ENTRY(Entry, Table)                                                                                   \
  for (CONST HAND_OFF_VOLUME *Entry = (Table)->Volumes; (Entry) < (Table)->Volumes + (Table)->VolumeCount; (Entry)++)
// NOLINTEND(bugprone-macro-parentheses)

/** Once a volume has run at this boot, it is the kernel's. **/
STATIC BOOLEAN
IsPending (IN CONST HAND_OFF_VOLUME *Entry)
{
  return HandOffHas (&Entry->Backing) && !StateHas (StateStarted, UuidText (Entry->Backing.DeviceUuid).Text);
}

/** Firmware showed such a volume only for reading, so Linux must not touch it. **/
STATIC BOOLEAN
IsForbidden (IN CONST HAND_OFF_VOLUME *Entry)
{
  return (Entry->Verdict == VerdictReadOnly) || (Entry->Verdict == VerdictSalvage);
}

STATIC BCACHE_MEMBER *
Find (IN VISIBLE *Visible, IN CONST HAND_OFF_MEMBER *Member)
{
  return VisibleFind (Visible, HandOffCurrentUuid (Member).Text);
}

STATIC BOOLEAN
Runs (IN CONST BCACHE_MEMBER *Backing)
{
  return SettingIs (MemberName (Backing).Text, "running", "1");
}

STATIC VOID
Conclude (IN CONST HAND_OFF_VOLUME *Entry, IN CONST BCACHE_MEMBER *Backing)
{
  if (Runs (Backing)) {
    StateWrite (StateStarted, UuidText (Entry->Backing.DeviceUuid).Text, "");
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

STATIC BOOLEAN
FirmwareVerified (IN CONST HAND_OFF_VOLUME *Entry, IN CONST BCACHE_MEMBER *Cache OPTIONAL)
{
  return (Cache != NULL) && (Entry->Verdict == VerdictCached) &&
         (memcmp (Entry->Cache.DeviceUuid, Cache->DeviceUuid, BCACHE_UUID_SIZE) == 0);
}

/** Decides as firmware would with what Linux sees, and records the problem if the volume must not start. **/
STATIC BOOLEAN
JudgeAfresh (IN CONST HAND_OFF_VOLUME *Entry, IN VISIBLE *Visible, IN OUT BCACHE_MEMBER *Backing)
{
  BOOLEAN RanUncached = Entry->Verdict == VerdictDegraded;
  BOOLEAN Consented = RanUncached && (Entry->Mode == BcacheModeWriteback);
  BOOLEAN May;
  VOLUME Volume;

  VolumeOpen (
    &Volume,
    &gLibraryServices,
    Backing,
    Visible->List,
    Visible->Count,
    Consented ? VolumeChoiceRunUncached : VolumeChoiceNone);

  // What is beyond our limits may be within the kernel's.
  May = (Volume.Verdict == VerdictCached) || (Volume.Verdict == VerdictUncached) ||
        ((Volume.Verdict == VerdictDegraded) && (RanUncached || (Volume.Cause == BcacheMovedOn))) ||
        ((Volume.Verdict == VerdictUnsupported) && (Volume.Cause != BcacheDuplicate));
  if (!May) {
    RecordRefusal (Entry, &Volume);
  } else if ((Volume.Verdict == VerdictDegraded) && (Volume.Cause != BcacheMovedOn) && !MarkRelease (Backing)) {
    ProblemRecord (
      Entry, Backing, "%s: %s could not be marked stale. Check that drive.", Entry->Name, Backing->Device->Name);
    May = FALSE;
  } else if ((Volume.Cache == NULL) && (Backing->State == BcacheStateStale)) {
    Note ("%s: running uncached, because its cache has not appeared. It is attached when it does.", Entry->Name);
  }

  VolumeClose (&Volume);
  return May;
}

STATIC BOOLEAN
MayStart (
  IN CONST HAND_OFF_VOLUME *Entry,
  IN VISIBLE *Visible,
  IN OUT BCACHE_MEMBER *Backing,
  IN CONST BCACHE_MEMBER *Cache OPTIONAL)
{
  if (Runs (Backing)) {
    return TRUE;
  }

  // A backing that the owner has since cut loose from its cache is beyond doubt again.
  if (IsForbidden (Entry) && (Backing->State != BcacheStateStale)) {
    ProblemRecord (Entry, Backing, "%s. Linux leaves it untouched.", Entry->Message);
    return FALSE;
  }

  // The usual boot needs no second verification, and a cache in use allows none.
  if (
    (Cache != NULL) && (FirmwareVerified (Entry, Cache) || KernelHolds (MemberName (Cache).Text)) &&
    !VolumeHasClone (Backing, Visible->List, Visible->Count) &&
    !VolumeHasClone (Cache, Visible->List, Visible->Count)) {
    return TRUE;
  }

  return JudgeAfresh (Entry, Visible, Backing);
}

/** Firmware's findings say nothing of a set that it cannot put together. udev starts it when its members appear. **/
STATIC BOOLEAN
IsLeftToUdev (IN CONST HAND_OFF_VOLUME *Entry, IN CONST VISIBLE *Visible)
{
  return !IsForbidden (Entry) && StackedHasSet (Visible, Entry->SetUuid);
}

STATIC VOID
LeaveToUdev (IN CONST HAND_OFF_VOLUME *Entry)
{
  // The real root has no list of stacked sets.
  StateWrite (StateStarted, UuidText (Entry->Backing.DeviceUuid).Text, "");
  ProblemClear (Entry);
}

/** For a set that is not on the list, because it is newer than the initramfs. **/
STATIC BOOLEAN
CacheMayComeLater (IN CONST HAND_OFF_VOLUME *Entry, IN CONST BCACHE_MEMBER *Cache OPTIONAL)
{
  return (Cache == NULL) && !HandOffHas (&Entry->Cache) && !IsForbidden (Entry) && StackedMayHideMembers ();
}

/** Starting alone would empty the cache. But only the real root ends the wait for a dead one, so it cannot wait. **/
STATIC BOOLEAN
CanWaitForCache (IN CONST HAND_OFF_VOLUME *Entry, IN CONST BCACHE_MEMBER *Backing)
{
  BOOLEAN Can;

  if (
    (Entry->Verdict != VerdictDegraded) || (Backing->Status != BcacheOk) || (Backing->State != BcacheStateClean) ||
    BcacheNeedsCache (Backing)) {
    return FALSE;
  }

  // The record lists what is inside the volume.
  ProblemRecord (Entry, Backing, "%s: waiting for its cache.", Entry->Name);
  Can = RootIsElsewhere ();
  ProblemClear (Entry);
  return Can;
}

/** Starts the pending volumes of one set together, so that all are marked before their cache runs. **/
STATIC BOOLEAN
StartSet (IN CONST HAND_OFF_TABLE *Table, IN OUT VISIBLE *Visible, IN CONST UINT8 *SetUuid)
{
  BCACHE_MEMBER *Backings[HAND_OFF_MAX_VOLUMES] = { NULL };
  START Starts[HAND_OFF_MAX_VOLUMES];
  BCACHE_MEMBER *Cache = NULL;
  BOOLEAN Claimed = FALSE;
  UINTN Count = 0;

  FOR_EACH_ENTRY (Entry, Table) {
    BCACHE_MEMBER *Backing = Find (Visible, &Entry->Backing);
    BCACHE_MEMBER *Own = (Backing != NULL) ? VolumeFindCache (Backing, Visible->List, Visible->Count) : NULL;
    BOOLEAN MayCome;

    if (!IsPending (Entry) || (memcmp (Entry->SetUuid, SetUuid, BCACHE_UUID_SIZE) != 0)) {
      continue;
    }

    MayCome = (Backing != NULL) && CacheMayComeLater (Entry, Own);
    if (IsLeftToUdev (Entry, Visible) || (MayCome && CanWaitForCache (Entry, Backing))) {
      LeaveToUdev (Entry);
      continue;
    }

    Claimed = Claimed || (Backing != NULL) || IsForbidden (Entry);
    if ((Backing == NULL) || !MayStart (Entry, Visible, Backing, Own)) {
      if (MayCome) {
        ProblemLetBootGoOn (Entry);
      }

      continue;
    }

    Backings[Entry - Table->Volumes] = Backing;
    Starts[Count] =
      (START){ .Backing = Backing, .Verified = FirmwareVerified (Entry, Own) && (Entry->DirtyBytes == 0) };

    // A backing can have left the set since firmware saw it.
    if ((Count > 0) && (Own != Cache)) {
      StartVolumes (Own, &Starts[Count], 1);
    } else {
      Cache = Own;
      Count++;
    }
  }

  if (Count > 0) {
    StartVolumes (Cache, Starts, Count);
  }

  FOR_EACH_ENTRY (Entry, Table) {
    if (Backings[Entry - Table->Volumes] != NULL) {
      Conclude (Entry, Backings[Entry - Table->Volumes]);
    }
  }

  return Claimed;
}

BOOLEAN
ListedHaveArrived (IN CONST HAND_OFF_TABLE *Table, IN VISIBLE *Visible)
{
  FOR_EACH_ENTRY (Entry, Table) {
    if (
      IsPending (Entry) && !IsLeftToUdev (Entry, Visible) &&
      ((Find (Visible, &Entry->Backing) == NULL) ||
       (HandOffHas (&Entry->Cache) && (Find (Visible, &Entry->Cache) == NULL)))) {
      return FALSE;
    }
  }

  return TRUE;
}

VOID
ListedStartAll (IN CONST HAND_OFF_TABLE *Table, IN OUT VISIBLE *Visible)
{
  FOR_EACH_ENTRY (Entry, Table) {
    CONST HAND_OFF_VOLUME *First = Table->Volumes;

    while (memcmp (First->SetUuid, Entry->SetUuid, BCACHE_UUID_SIZE) != 0) {
      First++;
    }

    if (First == Entry) {
      (VOID) StartSet (Table, Visible, Entry->SetUuid);
    }
  }
}

VOID
ListedReportMissing (IN CONST HAND_OFF_TABLE *Table, IN VISIBLE *Visible)
{
  FOR_EACH_ENTRY (Entry, Table) {
    if (IsPending (Entry) && (Find (Visible, &Entry->Backing) == NULL)) {
      ProblemRecord (
        Entry,
        NULL,
        "%s: Linux does not see the backing drive (%s %s), though firmware did. "
        "Add its driver to the initramfs, or boot with tiercache.wait=60 if it is slow.",
        Entry->Name,
        Entry->Backing.Model,
        Entry->Backing.Serial);
    }
  }
}

STATIC BOOLEAN
BelongsTo (IN CONST BCACHE_MEMBER *Member, IN CONST HAND_OFF_VOLUME *Entry)
{
  return (Member->Role == BcacheRoleCache)
           ? (memcmp (Entry->SetUuid, Member->SetUuid, BCACHE_UUID_SIZE) == 0)
           : (strcmp (HandOffCurrentUuid (&Entry->Backing).Text, UuidText (Member->DeviceUuid).Text) == 0);
}

BOOLEAN
ListedStartWith (IN CONST HAND_OFF_TABLE *Table, IN CONST BCACHE_MEMBER *Member)
{
  FOR_EACH_ENTRY (Entry, Table) {
    if (IsPending (Entry) && BelongsTo (Member, Entry)) {
      VISIBLE *Visible = AllocateOrExit (sizeof (*Visible));
      BOOLEAN Claimed;

      VisibleAddAll (Visible);
      Claimed = StartSet (Table, Visible, Entry->SetUuid);
      VisibleClose (Visible);
      free (Visible);
      return Claimed;
    }
  }

  return FALSE;
}
