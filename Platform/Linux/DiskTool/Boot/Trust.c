/** @file
  Decides what a start keeps of a cache's contents.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Trust.h"
#include "Boot/Empty.h"
#include "Boot/Hint.h"
#include "Common/Device.h"
#include "Common/LibraryServices.h"
#include "Common/Owners.h"
#include "Runtime/Kernel.h"
#include "Runtime/Mark.h"
#include "Runtime/WriteCache.h"
#include "System/State.h"
#include "System/Table.h"
#include "System/Visible.h"

#include <stdlib.h>
#include <string.h>

STATIC BOOLEAN
IsHeld (IN CONST BCACHE_MEMBER *Member)
{
  return KernelHolds (MemberName (Member).Text);
}

/** Returns BcacheOk for a sound cache that lists the backing. One in use cannot be examined, and may list it. **/
STATIC BCACHE_STATUS
Examine (IN CONST BCACHE_MEMBER *Cache, IN CONST BCACHE_MEMBER *Backing, OUT UINT64 *DirtyBytes)
{
  BCACHE_FIGURES Figures;
  BCACHE_MAP *Map;
  BCACHE_STATUS Status;

  *DirtyBytes = 0;
  if (IsHeld (Cache)) {
    return BcacheOk;
  }

  Status = BcacheOpenMap (&gLibraryServices, Cache, Backing, 0, &Figures, &Map);
  BcacheCloseMap (Map);
  *DirtyBytes = Figures.DirtyBytes;

  // What is beyond our limits may be within the kernel's.
  return BcacheIsBeyondUs (Status) ? BcacheOk : (Figures.Doubt != BcacheOk) ? Figures.Doubt : Status;
}

STATIC START_KIND
Choose (IN CONST BCACHE_MEMBER *Cache, IN BOOLEAN CacheHasRun, IN CONST START *Start)
{
  CONST BCACHE_MEMBER *Backing = Start->Backing;
  UINT64 Stamp = Backing->Sequence;
  UINT64 Revived;

  if (Start->Running) {
    return StartCold;
  }

  if (BcacheNeedsCache (Backing)) {
    return StartReconstruct;
  }

  // The cache's start at this boot has changed nothing of this volume's, unless the volume was part of it.
  if (
    (Backing->State != BcacheStateClean) || (Stamp == BCACHE_STAMP_NONE) || (Stamp == BCACHE_STAMP_RUNNING) ||
    (Stamp + CacheHasRun != Cache->Sequence) ||
    (CacheHasRun && StateHas (StateAttached, UuidText (Backing->DeviceUuid).Text))) {
    return StartCold;
  }

  // Replay revives dirty keys after writeback mode. Linux would never clean them, nor read them from the slow drive.
  return (Start->Verified || ((Examine (Cache, Backing, &Revived) == BcacheOk) && (Revived == 0))) ? StartWarm
                                                                                                   : StartCold;
}

/** Mends what a power cut can leave in writeback mode, and the kernel would not notice. **/
STATIC BOOLEAN
Mend (IN CONST BCACHE_MEMBER *Cache, IN OUT BCACHE_MEMBER *Backing)
{
  BCACHE_MEMBER Writable = *Backing;
  BCACHE_FIGURES Figures;
  BCACHE_MAP *Map = NULL;
  FILE_DEVICE File;
  BOOLEAN Mended;

  Writable.Device = &File.Device;
  Mended = OpenByName (&File, MemberName (Backing).Text, FILE_DEVICE_WRITE | FILE_DEVICE_SHARED) &&
           (BcacheOpenMap (&gLibraryServices, Cache, &Writable, 0, &Figures, &Map) == BcacheOk) &&
           (BcacheFinishJournalledWrites (Map) == BcacheOk);
  BcacheCloseMap (Map);
  FileDeviceClose (&File);

  // The cut can come before "dirty" lands. Under "clean", Linux would leave that data in the cache for good.
  return Mended &&
         MarkSet (Backing, (Figures.DirtyBytes != 0) ? BcacheStateDirty : Backing->State, BCACHE_STAMP_RUNNING);
}

STATIC BOOLEAN
MayEmpty (IN CONST BCACHE_MEMBER *Cache, IN CONST START *Starts, IN UINTN Count)
{
  CONST BCACHE_MEMBER **Backings = AllocateOrExit (Count * sizeof (VOID *));
  BOOLEAN May = (Count > 0) && !IsHeld (Cache);

  for (UINTN Index = 0; Index < Count; Index++) {
    Backings[Index] = Starts[Index].Backing;
    May = May && (Starts[Index].Kind == StartCold);
  }

  May = May && (OwnersOfCache (&gLibraryServices, Cache, Backings, Count) == OwnersOnlyThese);
  free (Backings);
  return May;
}

/** Once the cache lists nothing, a backing can safely have back the UUID that names it in /dev/bcache/by-uuid. **/
STATIC BCACHE_STATUS
EmptyAndRestoreName (IN OUT BCACHE_MEMBER *Cache, IN CONST START *Starts, IN UINTN Count)
{
  BCACHE_MEMBER *Backing = Starts->Backing;
  BCACHE_MEMBER Named = *Backing;

  // Several backings of one cache could be clones of each other, which must keep different UUIDs.
  BOOLEAN Renamed = (Count == 1) && !Starts->Running &&
                    OwnersLastUuid (&gLibraryServices, Cache, Backing, Named.DeviceUuid) &&
                    (memcmp (Named.DeviceUuid, Backing->DeviceUuid, BCACHE_UUID_SIZE) != 0);

  if (!EmptyBegin (Cache)) {
    return BcacheWriteFailed;
  }

  if (Renamed && MarkWrite (Backing, &Named)) {
    HandOffRenamed (Backing->DeviceUuid, Named.DeviceUuid);
    *Backing = Named;
  }

  return EmptyFinish (Cache) ? BcacheOk : BcacheWriteFailed;
}

/** For a cache that is not emptied. Linux writes "clean" before it retires a stale backing's slot. **/
STATIC BCACHE_STATUS
LeaveOldSlot (IN CONST BCACHE_MEMBER *Cache, IN OUT START *Start)
{
  UINT64 Unused;
  BCACHE_STATUS Status = Examine (Cache, Start->Backing, &Unused);

  if (
    (Status == BcacheOk) && !Start->Running && (Start->Backing->State == BcacheStateStale) &&
    !MarkRelease (Start->Backing)) {
    Start->Kind = StartFailed;
  }

  return ((Status == BcacheNotListed) || (Status == BcacheNeverRun)) ? BcacheOk : Status;
}

BCACHE_STATUS
TrustSettle (IN OUT BCACHE_MEMBER *Cache, IN BOOLEAN CacheHasRun, IN OUT START *Starts, IN UINTN Count)
{
  BCACHE_STATUS Fault = BcacheOk;
  BOOLEAN Needed = FALSE;
  BOOLEAN Empty;

  for (START *Start = Starts; Start < Starts + Count; Start++) {
    Start->Kind = Choose (Cache, CacheHasRun, Start);
    Start->Checked = TRUE;
    if ((Start->Kind == StartCold) && !IsHeld (Cache)) {
      HintSave (Cache, Start->Backing);
    }
  }

  Empty = MayEmpty (Cache, Starts, Count);
  for (START *Start = Starts; Start < Starts + Count; Start++) {
    BCACHE_MEMBER *Backing = Start->Backing;
    BCACHE_STATE Unattached = (Backing->State == BcacheStateNone) ? BcacheStateNone : BcacheStateStale;

    if (Start->Kind == StartReconstruct) {
      Needed = TRUE;
      WriteCacheDisable (MemberName (Backing).Text);
      WriteCacheDisable (MemberName (Cache).Text);
      Start->Checked = !IsHeld (Cache) && Mend (Cache, Backing);
    } else if ((Start->Kind == StartCold) && !MarkSet (Backing, Unattached, BCACHE_STAMP_RUNNING)) {
      Start->Kind = StartFailed;
      Empty = FALSE;
    }
  }

  if (Empty) {
    return EmptyAndRestoreName (Cache, Starts, Count);
  }

  for (START *Start = Starts; Start < Starts + Count; Start++) {
    BCACHE_STATUS Status = (Start->Kind == StartCold) ? LeaveOldSlot (Cache, Start) : BcacheOk;

    Fault = (Status != BcacheOk) ? Status : Fault;
  }

  // A volume that needs the cache gets the kernel's own opinion of it.
  return Needed ? BcacheOk : Fault;
}
