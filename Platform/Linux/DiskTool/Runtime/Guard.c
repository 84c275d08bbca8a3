/** @file
  Brings every running volume into a safe state.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Guard.h"
#include "Common/Contents.h"
#include "Common/Device.h"
#include "Common/Refusal.h"
#include "Runtime/Detach.h"
#include "Runtime/Mark.h"
#include "Runtime/WriteCache.h"
#include "Runtime/Writeback.h"
#include "System/Activity.h"
#include "System/Alerts.h"
#include "System/Kept.h"
#include "System/State.h"
#include "System/Visible.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PANIC_TIMEOUT   "/proc/sys/kernel/panic"
#define RESTART_SECONDS "10"

// The kernel's counts can reach neither.
#define NO_CACHE_ERROR_LIMIT   "4096"
#define NO_BACKING_ERROR_LIMIT "2147483647"

VOID
GuardLiftErrorLimits (IN CONST LIVE_BACKING *Live)
{
  SettingEnsure (Live->Name.Text, "io_error_limit", NO_BACKING_ERROR_LIMIT);
  if (LiveIsAttached (Live)) {
    SettingEnsure (Live->Name.Text, "cache/io_error_limit", NO_CACHE_ERROR_LIMIT);
  }
}

STATIC VOID
SetErrorAction (IN CONST LIVE_BACKING *Live, IN BOOLEAN Panic)
{
  // Without the stale mark, Linux would go on without a failed cache but leave the backing clean. The cache's old
  // contents would then count again at the next boot. Only a panic ends the writes to a volume that is in use.
  if (
    Panic && SystemHolds (SystemPath (PANIC_TIMEOUT), "0") &&
    SystemWrite (SystemPath (PANIC_TIMEOUT), RESTART_SECONDS)) {
    StateWrite (StateFlag, FLAG_RESTART, "");
  }

  SettingWrite (Live->Name.Text, "cache/errors", Panic ? "panic" : "unregister");
}

BOOLEAN
GuardWriteback (IN CONST LIVE_BACKING *Live)
{
  CONST CHAR8 *Drives[] = { Live->Name.Text, Live->Cache.Text };
  BOOLEAN Safe = TRUE;

  for (UINTN Index = 0; Index < ARRAY_SIZE (Drives); Index++) {
    if ((Drives[Index][0] != '\0') && !WriteCacheDisable (Drives[Index])) {
      Safe = REFUSE ("the write cache of /dev/%s cannot be turned off", Drives[Index]);
    }
  }

  if (LiveIsAttached (Live)) {
    SetErrorAction (Live, TRUE);
  }

  WritebackTune (Live);
  return Safe;
}

BOOLEAN
GuardIsComplete (IN CONST LIVE_BACKING *Live)
{
  // The state alone is not enough for a volume that somebody else started: a power cut can leave dirty data under
  // "clean". Where we checked the start, what still counts as dirty is only a copy that the journal has revived.
  return !LiveWritesBack (Live) && (Live->State == BcacheStateClean) &&
         ((strcmp (StateRead (StateAttached, Live->Uuid.Text).Text, ATTACHED_CHECKED) == 0) ||
          (SettingAmount (Live->Name.Text, "dirty_data") == 0));
}

BOOLEAN
GuardAllowsBypass (IN CONST LIVE_BACKING *Live)
{
  return LiveIsAttached (Live) && (Live->State == BcacheStateClean) && !LiveWritesBack (Live) &&
         StateHas (StateMarked, Live->Name.Text) && !StateHas (StateWriteback, Live->Name.Text);
}

STATIC VOID
LookAfterWriteback (IN CONST LIVE_BACKING *Live)
{
  CONST CHAR8 *Name = Live->Name.Text;

  if (StateHas (StateMarked, Name) && LiveIsAttached (Live)) {
    (VOID) MarkWriteback (Live);
  }

  // A backing that waits for its cache keeps its mode, which is the only sign that its data may be incomplete.
  if (GuardWriteback (Live) || !LiveIsAttached (Live)) {
    return;
  }

  if (Live->Mode == BcacheModeWriteback) {
    Note (
      "warning: %s, and writeback mode is unsafe with it. %s",
      RefusalText (),
      SettingWrite (Name, "cache_mode", BcacheModeName (BcacheModeWritethrough)) ? "The mode is now writethrough."
                                                                                 : "Changing the mode failed too.");
  }

  if ((Live->State == BcacheStateDirty) && IsNews ("dirty", Name)) {
    Note (
      "warning: dirty data is going to /dev/%s while a drive's write cache is on. "
      "Keep the power on until 'tiercache mode writethrough' has finished.",
      Name);
  }
}

/** In doubt it has: the warning that follows costs less than a machine that does not start. **/
STATIC BOOLEAN
MayHaveEsp (IN CONST LIVE_BACKING *Live)
{
  GPT *Table = AllocateOrExit (sizeof (*Table));
  FILE_DEVICE File;
  GPT_STATUS Status =
    OpenByName (&File, Live->Volume.Text, FILE_DEVICE_SHARED) ? GptRead (&File.Device, Table) : GptUnreadable;
  BOOLEAN May = (Status == GptOk) ? ContentsHaveEsp (Table) : (Status != GptAbsent);

  FileDeviceClose (&File);
  free (Table);
  return May;
}

BOOLEAN
GuardHasLostCache (IN CONST LIVE_BACKING *Live)
{
  return LiveIsRunning (Live) && !LiveIsAttached (Live) && (Live->State == BcacheStateClean) && !LiveWritesBack (Live);
}

/** Linux notices a vanished cache only at the next write, and fails requests while it drops it. So we go first. **/
STATIC BOOLEAN
GiveUpLostCache (IN OUT LIVE_BACKING *Live)
{
  BOOLEAN IsNew = !StateHas (StateGivenUp, Live->Name.Text);
  BOOLEAN Detached = GuardIsComplete (Live) && DetachCache (Live);

  StateWrite (StateGivenUp, Live->Name.Text, "");
  if (IsNew) {
    GuardReportLoss (Live, "has failed");
  }

  return Detached;
}

VOID
GuardNoteParting (IN CONST LIVE_BACKING *Live, IN BOOLEAN ForGood)
{
  WORD Name = KeptName (Live->Uuid.Text);

  KeptWrite (KEPT_UNERASED, Name.Text, "", 0);

  // An order that has been started names the drive, and would bring it back.
  if (ForGood && SystemHas (KeptPath (KEPT_ERASING, Name.Text))) {
    KeptWrite (KEPT_ERASING, Name.Text, "", 0);
  }
}

VOID
GuardReportLoss (IN CONST LIVE_BACKING *Live, IN CONST CHAR8 *Cause)
{
  GuardNoteParting (Live, TRUE);
  AlertClear (Live->Uuid.Text, ALERT_CACHE_ERRORS);
  AlertRaise (
    Live->Uuid.Text,
    ALERT_CACHE_LOST,
    "The fast drive of /dev/%s %s. The slow drive has all the data, and the volume runs on uncached until you run "
    "`tiercache attach`.%s",
    Live->Volume.Text,
    Cause,
    MayHaveEsp (Live) ? " If the firmware driver is stored on that drive, the next boot may need a rescue stick: make "
                        "one now with `tiercache rescue-image -o rescue.img`."
                      : "");
}

/** Returns whether the volume is safe to run on if its cache fails. **/
STATIC BOOLEAN
LookAfter (IN OUT LIVE_BACKING *Live)
{
  WORD Backing = Live->Name;
  CONST CHAR8 *Name = Backing.Text;
  BOOLEAN Marked;

  GuardLiftErrorLimits (Live);
  if (LiveWritesBack (Live)) {
    LookAfterWriteback (Live);
    if (!LiveBackingRead (Name, Live) || LiveWritesBack (Live)) {
      return FALSE;
    }
  }

  // The second look rules out a cache that was just being attached.
  if (GuardHasLostCache (Live) && LiveBackingRead (Name, Live) && GuardHasLostCache (Live)) {
    return GiveUpLostCache (Live);
  }

  if (!LiveIsRunning (Live) || (Live->State != BcacheStateClean)) {
    return TRUE;
  }

  Marked = GuardIsComplete (Live) && MarkRunning (Live);
  if (Marked) {
    WritebackUntune (Live);
  } else {
    // The cache still counts after a power cut, so it needs the same care as in writeback mode.
    (VOID) GuardWriteback (Live);
  }

  return Marked;
}

/** The action belongs to the cache, so one volume that needs the panic decides for all that share it. **/
STATIC VOID
SetErrorActions (IN LIVE_BACKINGS List, IN CONST BOOLEAN *Safe)
{
  BOOLEAN AnyPanic = FALSE;

  FOR_EACH_BACKING (Live, List) {
    BOOLEAN Panic = FALSE;

    FOR_EACH_BACKING (Other, List) {
      Panic = Panic || (!Safe[Other - List.Items] && (strcmp (Other->Cache.Text, Live->Cache.Text) == 0));
    }

    if (LiveIsAttached (Live)) {
      SetErrorAction (Live, Panic);
      AnyPanic = AnyPanic || Panic;
    }
  }

  if (!AnyPanic && StateRemove (StateFlag, FLAG_RESTART) && SystemHolds (SystemPath (PANIC_TIMEOUT), RESTART_SECONDS)) {
    SystemWrite (SystemPath (PANIC_TIMEOUT), "0");
  }
}

STATIC VOID
DisableDiscard (VOID)
{
  glob_t List = SystemList (SystemPath (BLOCK_FOLDER "*/bcache/discard"));

  for (UINTN Index = 0; Index < List.gl_pathc; Index++) {
    WORD Name = PathPart (List.gl_pathv[Index], 2);

    if (SettingIs (Name.Text, "discard", "1") && SettingWrite (Name.Text, "discard", "0")) {
      Note ("discard is now off on /dev/%s, because it can leave a journal that Linux will not open.", Name.Text);
    }
  }

  globfree (&List);
}

VOID
GuardAll (VOID)
{
  LIVE_BACKINGS List = LiveBackingList ();
  BOOLEAN *Safe = AllocateOrExit (List.Count * sizeof (BOOLEAN));
  CHAR8 Refusal[REFUSAL_SIZE];

  snprintf (Refusal, sizeof (Refusal), "%s", RefusalText ());
  WriteCacheBeginRound ();
  FOR_EACH_BACKING (Live, List) {
    Safe[Live - List.Items] = LookAfter (Live);
  }

  // Only now, so that every volume on a disk has seen that its writes went uncounted.
  FOR_EACH_BACKING (Live, List) {
    CountersEnable (Live->Name.Text);
    if (LiveIsAttached (Live)) {
      CountersEnable (Live->Cache.Text);
    }
  }

  SetErrorActions (List, Safe);
  WriteCacheEndRound ();
  DisableDiscard ();
  free (Safe);
  free (List.Items);
  RefusalSet ("%s", Refusal);
}
