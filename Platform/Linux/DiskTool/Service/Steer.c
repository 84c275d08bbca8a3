/** @file
  Applies the policy to running volumes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Steer.h"
#include "Common/Device.h"
#include "Runtime/Guard.h"
#include "Service/Events.h"
#include "Service/Policy.h"
#include "System/Activity.h"
#include "System/State.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define OFF_SWITCH "/etc/tiercache/no-steering"

#define BUSY_TICK_MILLISECONDS 100
#define IDLE_TICK_MILLISECONDS 1000
#define LINGER_MILLISECONDS    5000

/// How Linux shows a cutoff of 0, and of 1 too.
#define CUTOFF_SHOWN_AS_NONE "0.0k"

typedef enum {
  StanceAdmitting,
  StancePassing,
  StanceFetching,
  StanceMeasuring,
  StanceFixed,
  StanceOff
} STANCE;

STATIC CONST CHAR8 *CONST mStanceNames[] = { "admitting", "passing", "fetching", "measuring", "fixed", "off" };

typedef struct {
  WORD Name;
  WORD Cache;
  int FastStat;
  int SlowStat;
  STANCE Stance;
  POLICY Policy;
} STEERED;

STATIC STEERED *mVolumes;
STATIC UINTN mCount;
STATIC int mHoldEvents = -1;
STATIC BOOLEAN mPassAll;

/** Returns the cutoff to go back to, or nothing unless requests were made to pass by. **/
STATIC WORD
SavedCutoff (IN CONST CHAR8 *Name)
{
  CHAR8 Record[64] = "";
  WORD Cutoff = { "" };

  SystemReadBytes (StatePath (StateSteering, Name), Record, sizeof (Record) - 1);
  (VOID) sscanf (Record, "%*s %20[0-9]", Cutoff.Text);
  return Cutoff;
}

/** Linux cuts what it shows down to a tenth of a unit. One more KiB in each MiB keeps the tenth from sinking each time. **/
STATIC WORD
TunedCutoff (IN CONST CHAR8 *Name)
{
  UINT64 Amount = SettingAmount (Name, SETTING_CUTOFF);
  UINT64 Grain = (Amount >= SIZE_1GB) ? SIZE_1MB : (Amount >= SIZE_1MB) ? SIZE_1KB : 1;
  WORD Cutoff;

  snprintf (Cutoff.Text, sizeof (Cutoff.Text), "%llu", (Amount + Grain - 1) / Grain * Grain);
  return Cutoff;
}

/** Neither a reader nor a crash meets half a record. **/
STATIC BOOLEAN
Publish (IN CONST CHAR8 *Name, IN STANCE Stance, IN CONST CHAR8 *Cutoff)
{
  PATH Draft = StatePath (StateSteering, ".new");
  CHAR8 Record[64];

  snprintf (Record, sizeof (Record), "%s%s%.20s", mStanceNames[Stance], (Cutoff[0] != '\0') ? "\n" : "", Cutoff);
  return SystemWriteWith (Draft, O_CREAT | O_TRUNC, Record) &&
         (rename (Draft.Text, StatePath (StateSteering, Name).Text) == 0);
}

/** Ends any passing by. A cutoff that the tuning rule, the owner or the guard has set since then stays. **/
STATIC VOID
Restore (IN CONST CHAR8 *Name)
{
  WORD Cutoff = SavedCutoff (Name);
  LIVE_BACKING Live;

  if (
    (Cutoff.Text[0] != '\0') && LiveBackingRead (Name, &Live) &&
    SettingIs (Name, SETTING_CUTOFF, CUTOFF_SHOWN_AS_NONE)) {
    SettingWrite (
      Name, SETTING_CUTOFF, (LiveWritesBack (&Live) || StateHas (StateWriteback, Name)) ? CUTOFF_NOTHING : Cutoff.Text);
  }
}

STATIC BOOLEAN
Passes (IN STANCE Stance)
{
  return (Stance == StancePassing) || (Stance == StanceMeasuring);
}

/** The only place that makes requests pass by. The caller holds StateLock(). **/
STATIC VOID
Adopt (IN OUT STEERED *Volume, IN STANCE Stance)
{
  CONST CHAR8 *Name = Volume->Name.Text;
  WORD Cutoff = SavedCutoff (Name);
  LIVE_BACKING Live;

  if (!LiveBackingRead (Name, &Live) || !GuardAllowsBypass (&Live)) {
    Stance = StanceFixed;
  } else if (mPassAll) {
    Stance = StancePassing;
  } else if (SystemHas (SystemPath (OFF_SWITCH))) {
    Stance = StanceOff;
  }

  Volume->Stance = Stance;
  if (!Passes (Stance)) {
    Restore (Name);
    Publish (Name, Stance, "");
    return;
  }

  if ((Cutoff.Text[0] == '\0') || !SettingIs (Name, SETTING_CUTOFF, CUTOFF_SHOWN_AS_NONE)) {
    Cutoff = TunedCutoff (Name);
  }

  // The way back is on record first, and a program that waits for its hold hears of it last.
  if (
    Publish (Name, StancePassing, Cutoff.Text) && SettingWrite (Name, SETTING_CUTOFF, CUTOFF_EVERYTHING) &&
    (Stance != StancePassing)) {
    Publish (Name, Stance, Cutoff.Text);
  }
}

STATIC POLICY_FLOW
ForPolicy (IN BLOCK_FLOW Flow)
{
  return (POLICY_FLOW){ Flow.Requests, Flow.Sectors, Flow.Milliseconds };
}

/** Returns whether the fast drive has a request under way. **/
STATIC BOOLEAN
Sample (IN CONST STEERED *Volume, IN INT64 Now, OUT POLICY_COUNTERS *Totals)
{
  BLOCK_COUNTERS Slow = CountersRead (Volume->SlowStat);
  BLOCK_COUNTERS Fast = CountersRead (Volume->FastStat);

  *Totals = (POLICY_COUNTERS){
    (UINT64)Now, ForPolicy (Fast.Read), ForPolicy (Fast.Write), ForPolicy (Slow.Read), ForPolicy (Slow.Write),
  };
  return Fast.UnderWay != 0;
}

STATIC STANCE
Wanted (IN CONST STEERED *Volume, IN BOOLEAN MayBeHeld)
{
  STANCE Stance = (Volume->Policy.Choice == PolicyAdmit) ? StanceAdmitting : StancePassing;
  int Hold = MayBeHeld ? open (StatePath (StateHold, Volume->Name.Text).Text, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;

  if (Hold >= 0) {
    if (flock (Hold, LOCK_SH | LOCK_NB) != 0) {
      Stance = SystemHolds (StatePath (StateHold, Volume->Name.Text), "pass") ? StanceMeasuring : StanceFetching;
    }

    close (Hold);
  }

  return Stance;
}

/** Gives the tuning back to every volume that has a record and is not in mVolumes. **/
STATIC VOID
ReleaseOthers (VOID)
{
  glob_t Records = SystemList (StatePath (StateSteering, "*"));

  for (UINTN Index = 0; Index < Records.gl_pathc; Index++) {
    WORD Name = PathPart (Records.gl_pathv[Index], 0);
    BOOLEAN Ours = FALSE;

    for (UINTN Other = 0; Other < mCount; Other++) {
      Ours = Ours || (strcmp (mVolumes[Other].Name.Text, Name.Text) == 0);
    }

    if (!Ours) {
      Restore (Name.Text);
      StateRemove (StateSteering, Name.Text);
    }
  }

  globfree (&Records);
}

int
SteerOpen (VOID)
{
  mkdir (StatePath (StateFlag, "").Text, 0755);
  mkdir (StatePath (StateSteering, "").Text, 0755);

  // Anybody who can open a file can lock it.
  mkdir (StatePath (StateHold, "").Text, 0700);
  mHoldEvents = inotify_init1 (IN_NONBLOCK | IN_CLOEXEC);
  inotify_add_watch (mHoldEvents, StatePath (StateHold, "").Text, IN_MODIFY | IN_CLOSE_WRITE);
  return mHoldEvents;
}

VOID
SteerSurvey (IN LIVE_BACKINGS List)
{
  STEERED *Old = mVolumes;
  STEERED *OldEnd = Old + mCount;

  mVolumes = AllocateOrExit (List.Count * sizeof (STEERED));
  mCount = 0;
  FOR_EACH_BACKING (Live, List) {
    STEERED *Volume = &mVolumes[mCount++];
    POLICY_COUNTERS Totals;

    Volume->Name = Live->Name;
    Volume->Cache = Live->Cache;
    Volume->FastStat = CountersOpen (Live->Cache.Text);
    Volume->SlowStat = CountersOpen (Live->Name.Text);
    Sample (Volume, SystemMilliseconds (), &Totals);
    PolicyStart (&Volume->Policy, SystemNumber (SystemPath (BLOCK_FOLDER "%s/size", Live->Cache.Text)), &Totals);
    for (CONST STEERED *Known = Old; Known < OldEnd; Known++) {
      if (
        (Known->Stance < StanceFixed) && (strcmp (Known->Name.Text, Live->Name.Text) == 0) &&
        (strcmp (Known->Cache.Text, Live->Cache.Text) == 0)) {
        Volume->Policy = Known->Policy;
      }
    }

    Adopt (Volume, Wanted (Volume, TRUE));
  }

  for (CONST STEERED *Known = Old; Known < OldEnd; Known++) {
    close (Known->FastStat);
    close (Known->SlowStat);
  }

  free (Old);
  ReleaseOthers ();
}

INT64
SteerTick (VOID)
{
  STATIC INT64 Due;
  STATIC INT64 BusyUntil;
  STATIC INT64 NextCheck;
  INT64 Now = SystemMilliseconds ();
  BOOLEAN Check = Now >= NextCheck;
  BOOLEAN Any = FALSE;

  // An event that is left unread brings the caller back at once.
  BOOLEAN Changed = (Now < Due) && EventsDrain (mHoldEvents);

  for (STEERED *Volume = mVolumes; Volume < mVolumes + mCount; Volume++) {
    POLICY_COUNTERS Totals;
    STANCE Stance;

    if (Volume->Stance >= StanceFixed) {
      continue;
    }

    Any = TRUE;
    if (Now >= Due) {
      BOOLEAN FastIsWorking = Sample (Volume, Now, &Totals);

      PolicyStep (&Volume->Policy, &Totals, FastIsWorking);
      BusyUntil = Volume->Policy.Busy ? Now + LINGER_MILLISECONDS : BusyUntil;
    }

    // udev applies the tuning rule at any change event. Its value is the new one to go back to.
    Stance = Wanted (Volume, Changed || (Volume->Stance >= StanceFetching));
    if (
      (Stance != Volume->Stance) ||
      (Check && Passes (Stance) && !SettingIs (Volume->Name.Text, SETTING_CUTOFF, CUTOFF_SHOWN_AS_NONE))) {
      int Lock = StateLock ();

      Adopt (Volume, Stance);
      StateUnlock (Lock);
    }
  }

  NextCheck = Check ? Now + IDLE_TICK_MILLISECONDS : NextCheck;
  if (Now >= Due) {
    Due = Now + ((Now < BusyUntil) ? BUSY_TICK_MILLISECONDS : IDLE_TICK_MILLISECONDS);
  }

  return Any ? Due : INT64_MAX;
}

VOID
SteerPassAll (IN BOOLEAN Pass)
{
  int Lock = StateLock ();

  mPassAll = Pass;
  for (STEERED *Volume = mVolumes; Volume < mVolumes + mCount; Volume++) {
    Adopt (Volume, Wanted (Volume, TRUE));
  }

  StateUnlock (Lock);
}

VOID
SteerStandDown (VOID)
{
  ReleaseOthers ();
}
