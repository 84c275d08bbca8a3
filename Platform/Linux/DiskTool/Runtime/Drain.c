/** @file
  Has Linux write a running volume's dirty data back.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Drain.h"
#include "Common/Progress.h"
#include "Common/Refusal.h"
#include "Runtime/Writeback.h"
#include "System/Activity.h"

/// How long write-back may go without reaching a new low.
#define STALL_MILLISECONDS 30000

/// Write-back is stuck once it has failed this often, over this long, with no success in between.
#define STUCK_FAILURES     2
#define STUCK_MILLISECONDS 2500

typedef struct {
  UINT64 Total;
  UINT64 Least;
  UINT64 Written;
  INT64 Deadline;
} LOW_POINT;

typedef struct {
  UINT64 ExtentsDone;
  UINT64 BackingErrors;
  UINTN CacheErrors;
  INT64 Time;
} LAST_SUCCESS;

STATIC VOID
FollowLowPoint (IN CONST CHAR8 *Name, IN OUT LOW_POINT *Low)
{
  UINT64 Left = SettingAmount (Name, "dirty_data");

  if (Left < Low->Least) {
    Low->Least = Left;
    Low->Deadline = SystemMilliseconds () + STALL_MILLISECONDS;
    ShowProgress ("Writing back", Low->Total - Left, Low->Total);
  }

  // Linux rounds large amounts to a tenth of a GiB, which a hard drive can take minutes to write back.
  if ((Left == Low->Least) && (Left >= SIZE_1GB) && (SectorsChanged (Name) != Low->Written)) {
    Low->Written = SectorsChanged (Name);
    Low->Deadline = SystemMilliseconds () + STALL_MILLISECONDS;
  }
}

STATIC LAST_SUCCESS
ReadSuccess (IN CONST CHAR8 *Name)
{
  return (LAST_SUCCESS){
    SettingAmount (Name, "cache/internal/writeback_keys_done"),
    BackingErrors (Name),
    CacheErrors (Name),
    SystemMilliseconds (),
  };
}

STATIC BOOLEAN
IsStuck (IN CONST CHAR8 *Name, IN OUT LAST_SUCCESS *Last)
{
  LAST_SUCCESS Now = ReadSuccess (Name);

  // With no delay between its passes, Linux would try a bad sector thousands of times a second.
  if (Now.BackingErrors != Last->BackingErrors) {
    SettingEnsure (Name, "writeback_delay", "1");
  }

  if (Now.ExtentsDone != Last->ExtentsDone) {
    *Last = Now;
  }

  return (Now.BackingErrors >= Last->BackingErrors + STUCK_FAILURES) && (Now.Time >= Last->Time + STUCK_MILLISECONDS);
}

STATIC DRAIN_RESULT
Watch (IN CONST LIVE_BACKING *Live)
{
  CONST CHAR8 *Name = Live->Name.Text;
  UINT64 Total = SettingAmount (Name, "dirty_data");
  LOW_POINT Low = { Total, Total, 0, SystemMilliseconds () + STALL_MILLISECONDS };
  LAST_SUCCESS Last = ReadSuccess (Name);
  LIVE_BACKING Now;

  for (;;) {
    if (!LiveBackingRead (Name, &Now) || !LiveIsAttached (&Now) || SettingIs (Name, "io_disable", "1")) {
      RefusalSet (
        "A drive of /dev/%s has failed, and the write-back did not finish. Keep both drives as they are: the newest "
        "data is only on the fast one. `tiercache status` has more.",
        Live->Volume.Text);
      return DrainFailed;
    }

    if (Now.State == BcacheStateClean) {
      return DrainClean;
    }

    FollowLowPoint (Name, &Low);
    if (IsStuck (Name, &Last)) {
      break;
    }

    if (!SystemPause (Low.Deadline)) {
      RefusalSet (
        "/dev/%s is still dirty: programs keep writing to it, or a drive is failing. Stop them for a moment, or look "
        "at `dmesg`, and run the command again.",
        Live->Volume.Text);
      return DrainFailed;
    }
  }

  if (CacheErrors (Name) == Last.CacheErrors) {
    RefusalSet (
      "/dev/%s is still dirty, because its slow drive fails writes. Keep both drives, and back the volume up now.",
      Live->Volume.Text);
    return DrainFailed;
  }

  if (!WritebackHalt (Name)) {
    return DrainFailed;
  }

  RefusalSet (
    "/dev/%s is still dirty, because its fast drive cannot read some data that only it holds. `sudo tiercache status` "
    "names the files, and the way out.",
    Live->Volume.Text);
  return DrainUnreadable;
}

DRAIN_RESULT
DrainVolume (IN CONST LIVE_BACKING *Live)
{
  CONST CHAR8 *Name = Live->Name.Text;
  DRAIN_RESULT Result;

  // Setting writeback_running also wakes the kernel's thread.
  SettingWrite (Name, "writeback_percent", "0");
  SettingWrite (Name, "writeback_delay", (BackingErrors (Name) == 0) ? "0" : "1");
  SettingWrite (Name, "writeback_running", "1");
  Result = Watch (Live);
  BreakProgress ();
  SettingWrite (Name, "writeback_delay", "1");
  return Result;
}
