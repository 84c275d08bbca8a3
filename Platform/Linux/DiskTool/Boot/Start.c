/** @file
  Registers a cache and its backings.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Start.h"
#include "Common/Refusal.h"
#include "Runtime/Guard.h"
#include "Runtime/Kernel.h"
#include "Runtime/Mark.h"
#include "Runtime/WriteCache.h"
#include "Runtime/Writeback.h"
#include "System/Activity.h"
#include "System/State.h"
#include "System/Table.h"
#include "System/Visible.h"

#include <stdio.h>

STATIC VOID
RegisterBacking (IN CONST BCACHE_MEMBER *Backing)
{
  WORD Name = MemberName (Backing);
  WORD BytesRead;
  LIVE_BACKING Live;

  if (KernelHolds (Name.Text)) {
    return;
  }

  // These may be left from an earlier volume on the same drive.
  StateRemove (StateMarked, Name.Text);
  StateRemove (StateWriteback, Name.Text);
  StateRemove (StateGivenUp, Name.Text);
  StateRemove (StateStuck, Name.Text);
  snprintf (BytesRead.Text, sizeof (BytesRead.Text), "%llu", ActivityOf (Name.Text).Read);
  StateWrite (StateOtherReads, Name.Text, BytesRead.Text);
  if (BcacheNeedsCache (Backing)) {
    WriteCacheDisable (Name.Text);
  }

  if (KernelRegister (Name.Text) && BcacheNeedsCache (Backing) && LiveBackingRead (Name.Text, &Live)) {
    GuardLiftErrorLimits (&Live);
    WritebackTune (&Live);
    WritebackCrawl (&Live);
  }
}

/**
  Takes back the backings that wait in the kernel, and leaves out those that have their cache.

  @return  FALSE if the cache has failed under one of them. The kernel would attach it again with its old contents.
**/
STATIC BOOLEAN
TakeStock (IN OUT START *Starts, IN OUT UINTN *Count)
{
  LIVE_BACKING Live;
  UINTN Kept = 0;

  for (UINTN Index = 0; Index < *Count; Index++) {
    START Start = Starts[Index];
    BOOLEAN Held = LiveBackingRead (MemberName (Start.Backing).Text, &Live);

    Start.Running = Held && LiveIsRunning (&Live);
    if (
      Start.Running && !LiveIsAttached (&Live) &&
      ((Live.State == BcacheStateClean) || (Live.State == BcacheStateDirty))) {
      return FALSE;
    }

    if (Held && !Start.Running) {
      KernelStopBacking (Live.Name.Text);
    }

    if (!Held || !LiveIsAttached (&Live)) {
      Starts[Kept++] = Start;
    }
  }

  *Count = Kept;
  return TRUE;
}

/** Takes back a cache that serves nothing, so that it can be examined and emptied. **/
STATIC VOID
StopIfIdle (IN OUT BCACHE_MEMBER *Cache)
{
  WORD Name = MemberName (Cache);
  glob_t Backings = SystemList (SystemPath (BLOCK_FOLDER "%s/bcache/set/bdev*", Name.Text));
  glob_t FlashOnly = SystemList (SystemPath (BLOCK_FOLDER "%s/bcache/set/volume*", Name.Text));

  if ((Backings.gl_pathc == 0) && (FlashOnly.gl_pathc == 0) && KernelStopCache (Name.Text)) {
    (VOID) BcacheProbe (Cache->Device, Cache);
  }

  globfree (&Backings);
  globfree (&FlashOnly);
}

/** Gets a backing as far as it can go before the cache is registered. **/
STATIC VOID
Prepare (IN OUT START *Start, IN BOOLEAN CacheRuns)
{
  WORD Name = MemberName (Start->Backing);

  if (Start->Kind != StartFailed) {
    RegisterBacking (Start->Backing);
  }

  // The kernel will write "clean" when it attaches the cache. Nothing may enter the cache until the mark is back.
  if (Start->Kind == StartCold) {
    SettingWrite (Name.Text, SETTING_CUTOFF, CUTOFF_EVERYTHING);
  }

  // The backing waits for its cache, and the kernel goes by the clean superblock that it has read.
  if ((Start->Kind == StartWarm) && !CacheRuns && !MarkSet (Start->Backing, BcacheStateStale, BCACHE_STAMP_RUNNING)) {
    KernelStopBacking (Name.Text);
    Start->Kind = StartFailed;
  }

  if (Start->Kind == StartFailed) {
    Note ("/dev/%s gets no cache, because it cannot be marked stale. Check that drive.", Name.Text);
  }
}

STATIC VOID
Reject (IN CONST BCACHE_MEMBER *Cache, IN CONST CHAR8 *Fault, IN CONST START *Starts, IN UINTN Count)
{
  for (CONST START *Start = Starts; Start < Starts + Count; Start++) {
    if ((Start->Kind == StartCold) || (Start->Kind == StartWarm)) {
      StateWrite (StateRejected, UuidText (Cache->DeviceUuid).Text, "");
      SettingWrite (MemberName (Start->Backing).Text, "running", "1");
      Note (
        "%s is running uncached, because %s %s. The slow drive has all the data. Run 'tiercache attach' to format the "
        "cache afresh.",
        Start->Backing->Device->Name,
        Cache->Device->Name,
        Fault);
    }
  }
}

/** Makes the attachment durable, lets the guard mark the backing, and only then lets requests into the cache. **/
STATIC VOID
Finish (IN CONST START *Starts, IN UINTN Count)
{
  LIVE_BACKING Live;

  for (CONST START *Start = Starts; Start < Starts + Count; Start++) {
    if (LiveBackingRead (MemberName (Start->Backing).Text, &Live) && LiveIsAttached (&Live)) {
      BOOLEAN Flushed;

      GuardLiftErrorLimits (&Live);
      Flushed = KernelFlush (Live.Volume.Text) && KernelFlush (Live.Cache.Text);
      StateWrite (StateAttached, Live.Uuid.Text, (Flushed && Start->Checked) ? ATTACHED_CHECKED : "");
    }
  }

  GuardAll ();
  for (CONST START *Start = Starts; Start < Starts + Count; Start++) {
    if (
      LiveBackingRead (MemberName (Start->Backing).Text, &Live) && LiveIsRunning (&Live) &&
      (Start->Kind == StartCold)) {
      // The cache knows nothing of a write from before it came, and could take in the old bytes.
      if (Start->Running) {
        (VOID) KernelAwaitWrites (Live.Volume.Text);
      }

      SettingWrite (
        Live.Name.Text, SETTING_CUTOFF, StateHas (StateWriteback, Live.Name.Text) ? CUTOFF_NOTHING : CUTOFF_USUAL);

      // The kernel raises no event when a cache joins a running volume.
      KernelAnnounce (Live.Volume.Text);
    }
  }
}

STATIC VOID
StartWithCache (IN OUT BCACHE_MEMBER *Cache, IN OUT START *Starts, IN UINTN Count)
{
  WORD Name = MemberName (Cache);
  BOOLEAN HasRun = KernelHolds (Name.Text);
  BCACHE_STATUS Fault;
  BOOLEAN Runs;

  if (HasRun) {
    StopIfIdle (Cache);
  }

  Fault = TrustSettle (Cache, HasRun, Starts, Count);

  // A cache that runs for other volumes takes a backing at once, before it can be marked. Until the guard has done
  // that, udev holds back every writer, and what reads bring into the cache must be durable before it is listed.
  Runs = KernelHolds (Name.Text);
  if (Runs) {
    WriteCacheDisable (Name.Text);
  }

  for (START *Start = Starts; Start < Starts + Count; Start++) {
    Prepare (Start, Runs);
  }

  if (Fault != BcacheOk) {
    Reject (Cache, BcacheStatusText (Fault), Starts, Count);
  } else if (!KernelRegister (Name.Text)) {
    Reject (Cache, "was refused by Linux, and 'dmesg' says why", Starts, Count);
  }

  Finish (Starts, Count);
}

VOID
StartVolumes (IN OUT BCACHE_MEMBER *Cache OPTIONAL, IN OUT START *Starts, IN UINTN Count)
{
  if ((Cache == NULL) || StateHas (StateRejected, UuidText (Cache->DeviceUuid).Text)) {
    for (UINTN Index = 0; Index < Count; Index++) {
      RegisterBacking (Starts[Index].Backing);
    }
  } else if (TakeStock (Starts, &Count) && (Count > 0)) {
    StartWithCache (Cache, Starts, Count);
    return;
  }

  GuardAll ();
}

BOOLEAN
StartWithNewCache (IN CONST BCACHE_MEMBER *Cache, IN BCACHE_MEMBER *Backing)
{
  START Start = { .Backing = Backing, .Running = TRUE, .Checked = TRUE, .Kind = StartCold };
  WORD Name = MemberName (Backing);
  BOOLEAN Attached;

  Prepare (&Start, FALSE);
  StateRemove (StateMarked, Name.Text);
  Attached =
    KernelRegister (MemberName (Cache).Text) && SettingWrite (Name.Text, "attach", UuidText (Cache->SetUuid).Text);
  if (Attached) {
    StateRemove (StateGivenUp, Name.Text);
  }

  Finish (&Start, 1);
  return Attached || REFUSE ("Linux refused %s as a cache. `dmesg` says why.", Cache->Device->Name);
}
