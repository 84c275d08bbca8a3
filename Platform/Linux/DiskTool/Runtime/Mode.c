/** @file
  Changes a running volume's mode.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Mode.h"
#include "Common/Device.h"
#include "Common/Refusal.h"
#include "Runtime/Drain.h"
#include "Runtime/Guard.h"
#include "Runtime/Kernel.h"
#include "Runtime/Mark.h"
#include "Runtime/WriteCache.h"
#include "System/Condition.h"
#include "System/State.h"
#include "System/Visible.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/// What keeps the write caches off after a restart, a reset or sleep. Each is below /usr/lib or /lib.
STATIC CONST CHAR8 *CONST mIntegration[] = {
  "udev/rules.d/70-tiercache.rules",
  "systemd/system/tiercache.target",
  "systemd/system-sleep/tiercache",
};

STATIC BOOLEAN
CheckIntegration (VOID)
{
  for (UINTN Index = 0; Index < ARRAY_SIZE (mIntegration); Index++) {
    if (
      !SystemHas (SystemPath ("/usr/lib/%s", mIntegration[Index])) &&
      !SystemHas (SystemPath ("/lib/%s", mIntegration[Index]))) {
      return REFUSE (
        "Writeback mode needs TierCache's udev rules and systemd units, and /usr/lib/%s is not installed. After a "
        "restart, a power cut could lose data. Install the tiercache package. The mode is unchanged.",
        mIntegration[Index]);
    }
  }

  return !StateHas (StateFlag, FLAG_OFF) ||
         REFUSE ("Writeback mode is not safe with tiercache.off. Restart without it. The mode is unchanged.");
}

BOOLEAN
ModeReadRunning (IN CONST CHAR8 *Volume, OUT LIVE_BACKING *Live)
{
  if (!LiveBackingRead (Volume, Live) || !LiveIsRunning (Live)) {
    return REFUSE ("%s is not a running volume, or has lost its slow drive. 'tiercache status' tells which.", Volume);
  }

  return !SettingIs (Live->Name.Text, "io_disable", "1") ||
         REFUSE ("Linux has cut /dev/%s off, because a drive has failed. `dmesg` has the details.", Live->Volume.Text);
}

STATIC BOOLEAN
TellKernel (IN CONST LIVE_BACKING *Live, IN BCACHE_MODE Mode)
{
  return SettingWrite (Live->Name.Text, "cache_mode", BcacheModeName (Mode)) ||
         REFUSE ("Linux refused %s mode for /dev/%s: %s.", BcacheModeName (Mode), Live->Volume.Text, strerror (errno));
}

STATIC BOOLEAN
EnterWriteback (IN CONST LIVE_BACKING *Live)
{
  if (!LiveIsAttached (Live)) {
    return REFUSE (
      "/dev/%s has no cache to write to. Reconnect the fast drive, or run 'tiercache attach'.", Live->Volume.Text);
  }

  if ((CacheErrors (Live->Name.Text) != 0) || ConditionOf (Live->Cache.Text).Failing) {
    return REFUSE (
      "The fast drive of /dev/%s is failing or worn out, and must not hold the only copy of anything. 'tiercache "
      "status' has the details. The mode is unchanged.",
      Live->Volume.Text);
  }

  if (!CheckIntegration ()) {
    return FALSE;
  }

  if (!GuardWriteback (Live)) {
    return REFUSE ("Writeback mode could lose data in a power cut, because %s. The mode is unchanged.", RefusalText ());
  }

  // The kernel writes its new mode in the background, and would take dirty data while the disk still says stale.
  if (!KernelFlush (Live->Volume.Text) || !MarkWriteback (Live)) {
    return REFUSE ("/dev/%s cannot be written. Check that drive. The mode is unchanged.", Live->Name.Text);
  }

  return TellKernel (Live, BcacheModeWriteback);
}

/**
  The kernel writes "clean" with its new mode. Until the guard has put the mark back, a driver that does not know the
  stop stamp would use the cache after a power cut. With both write caches off, it still reads every flushed sector.
**/
STATIC VOID
PrepareToLoseMark (IN CONST LIVE_BACKING *Live, IN BCACHE_MODE Mode)
{
  if (LiveIsAttached (Live) && (Live->Mode != Mode)) {
    (VOID) WriteCacheDisable (Live->Name.Text);
    (VOID) WriteCacheDisable (Live->Cache.Text);
  }
}

/** Takes one step towards a mode. Done tells whether it was the last. **/
STATIC BOOLEAN
Step (IN CONST CHAR8 *Volume, IN BCACHE_MODE Mode, OUT BOOLEAN *Done)
{
  LIVE_BACKING Live;
  BOOLEAN Ok = ModeReadRunning (Volume, &Live);
  int Lock;

  // In any other mode, a write over dirty data drops it before the slow drive has the new bytes.
  if (Ok && (Mode != BcacheModeWriteback) && (Live.State == BcacheStateDirty)) {
    Ok = DrainVolume (&Live) == DrainClean;
  }

  if (!Ok) {
    return FALSE;
  }

  Lock = StateLock ();
  Ok = ModeReadRunning (Volume, &Live);
  *Done = TRUE;
  if (Ok && (Mode == BcacheModeWriteback)) {
    Ok = EnterWriteback (&Live);
  } else if (Ok && LiveWritesBack (&Live)) {
    // A write may have slipped in. Writethrough keeps its successors in the cache, where the next start finds them.
    Ok = TellKernel (&Live, BcacheModeWritethrough);
    *Done = FALSE;
  } else if (Ok && GuardHasLostCache (&Live) && (Live.Mode != Mode)) {
    // With the mode, Linux would write that the lost cache still counts.
    Ok = REFUSE ("/dev/%s has lost its cache. Give it one with 'tiercache attach' first.", Live.Volume.Text);
  } else if (Ok) {
    PrepareToLoseMark (&Live, Mode);
    Ok =
      TellKernel (&Live, Mode) &&
      (KernelFlush (Live.Name.Text) ||
       REFUSE ("/dev/%s cannot be flushed, so it may lack what was written back. Check that drive.", Live.Name.Text));
  }

  GuardAll ();
  StateUnlock (Lock);
  return Ok;
}

BOOLEAN
ModeChange (IN CONST CHAR8 *Volume, IN BCACHE_MODE Mode)
{
  BOOLEAN Done = FALSE;

  while (!Done) {
    if (!Step (Volume, Mode, &Done)) {
      return FALSE;
    }
  }

  return TRUE;
}

BOOLEAN
ModeStopDirtying (IN CONST LIVE_BACKING *Live)
{
  int Lock = StateLock ();
  BOOLEAN Done = TellKernel (Live, BcacheModeWritethrough);

  StateUnlock (Lock);
  return Done;
}

UINT64
ModeDirtyLimit (IN CONST CHAR8 *Volume)
{
  return SettingAmount (Volume, "cache/internal/cutoff_writeback");
}

STATIC BOOLEAN
RefuseWriteback (IN CONST CHAR8 *Backing)
{
  return REFUSE (
    "The volume on /dev/%s is dirty or in writeback mode, which is safe only with TierCache installed. Start it if it "
    "is not running, and run 'tiercache mode writethrough' first.",
    Backing);
}

BOOLEAN
ModeCheckNoWriteback (VOID)
{
  LIVE_BACKINGS List = LiveBackingList ();
  VISIBLE *Visible = AllocateOrExit (sizeof (*Visible));
  BOOLEAN Ok = TRUE;

  FOR_EACH_BACKING (Live, List) {
    Ok = Ok && (!LiveWritesBack (Live) || RefuseWriteback (Live->Name.Text));
  }

  // Reading the drives leaves refusals of its own.
  if (Ok) {
    VisibleAddAll (Visible);
  }

  for (UINTN Index = 0; Ok && (Index < Visible->Count); Index++) {
    CONST BCACHE_MEMBER *Member = Visible->List[Index];

    Ok = (Member->Role != BcacheRoleBacking) ||
         ((Member->State != BcacheStateDirty) && (Member->Mode != BcacheModeWriteback)) ||
         RefuseWriteback (MemberName (Member).Text);
  }

  VisibleClose (Visible);
  free (Visible);
  free (List.Items);
  return Ok;
}
