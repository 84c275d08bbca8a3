/** @file
  Judges a cache's errors and its drive's health.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/FastDrive.h"
#include "Common/Device.h"
#include "Runtime/Detach.h"
#include "Runtime/Guard.h"
#include "Runtime/Mode.h"
#include "Runtime/Unreadable.h"
#include "Service/KernelLog.h"
#include "Service/LiveJob.h"
#include "System/Alerts.h"
#include "System/State.h"

#include <stdlib.h>
#include <string.h>

/// One bad sector fails again at each read, until the next boot empties the cache. Each failure can be slow.
#define MAX_FAILED_READS 256

/// Linux counts an error just before it logs it.
#define LOG_MILLISECONDS 100

/** Only a failed read is harmless, because the slow drive serves it. After a failed write, the index may be stale. **/
STATIC BOOLEAN
AreHarmless (IN CONST CHAR8 *Cache, IN UINTN Errors)
{
  INT64 Deadline = SystemMilliseconds () + LOG_MILLISECONDS;

  while ((KernelLogFailedReads (Cache) < Errors) && SystemPause (Deadline)) {
    (VOID) KernelLogRead ();
  }

  return (KernelLogFailedReads (Cache) >= Errors) && (Errors < MAX_FAILED_READS) &&
         (KernelLogBadPlaces (Cache) < MAX_BAD_PLACES);
}

/** The owner's command may have done the work while this one waited for the lock. **/
STATIC BOOLEAN
HasSameCache (IN CONST PATIENT *Patient, OUT LIVE_BACKING *Live)
{
  return LiveBackingRead (Patient->Live.Name.Text, Live) &&
         (strcmp (Live->Cache.Text, Patient->Live.Cache.Text) == 0) &&
         ((CacheErrors (Live->Name.Text) != 0) || Patient->Fast.Condition.Failing);
}

STATIC BOOLEAN
LeaveWriteback (IN CONST PATIENT *Patient)
{
  LIVE_BACKING Live;

  if (!HasSameCache (Patient, &Live)) {
    return TRUE;
  }

  if ((Live.Mode == BcacheModeWriteback) && ModeStopDirtying (&Live)) {
    AlertRaise (
      Live.Uuid.Text,
      ALERT_CACHE_MODE,
      "/dev/%s has left writeback mode for writethrough, because its fast drive %s.",
      Live.Volume.Text,
      (CacheErrors (Live.Name.Text) != 0) ? "has failed a request" : "is failing or worn out");
  }

  return UnreadableWriteBackRest (&Live, FALSE) || StateHas (StateStuck, Live.Name.Text);
}

/** The cache is erased if its drive still can be, because no later change of a LUKS header would reach it. **/
STATIC BOOLEAN
Erase (IN CONST PATIENT *Patient)
{
  SESSION *Session = AllocateOrExit (sizeof (*Session));
  BOOLEAN Done;

  Session->Kind = JobDetach;
  Session->Unattended = TRUE;
  Session->Cache = &Session->CacheStorage;
  Done = TargetFind (&Session->Backing, SystemPath ("/dev/%s", Patient->Live.Name.Text).Text) &&
         TargetFind (Session->Cache, SystemPath ("/dev/%s", Patient->Live.Cache.Text).Text) &&
         LiveJobRun (Session, FALSE);
  free (Session);
  return Done;
}

STATIC BOOLEAN
Retire (IN CONST PATIENT *Patient)
{
  int Lock = StateLock ();
  LIVE_BACKING Live;
  BOOLEAN Due = HasSameCache (Patient, &Live) && !LiveWritesBack (&Live);
  BOOLEAN Detached = Due && DetachCache (&Live);

  if (Detached) {
    // Linux may have dropped the cache itself on the way, which the guard would report once more.
    StateWrite (StateGivenUp, Live.Name.Text, "");
    GuardAll ();
    GuardReportLoss (&Live, "is failing, so its cache was retired");
  }

  StateUnlock (Lock);
  return !Due || (Detached && Erase (Patient));
}

STATIC BOOLEAN
IsHalted (IN CONST LIVE_BACKING *Live)
{
  return StateHas (StateStuck, Live->Name.Text) && (Live->Mode != BcacheModeWriteback) &&
         SettingIs (Live->Name.Text, "writeback_running", "0");
}

BOOLEAN
FastDriveLook (IN OUT PATIENT *Patient)
{
  CONST LIVE_BACKING *Live = &Patient->Live;
  CONST CONDITION *Condition = &Patient->Fast.Condition;
  UINTN Errors = CacheErrors (Live->Name.Text);

  if (Live->State != BcacheStateDirty) {
    AlertClear (Live->Uuid.Text, ALERT_UNREADABLE);
  }

  if (!LiveIsAttached (Live)) {
    if (LiveIsLinked (Live->Name.Text) && LiveWritesBack (Live)) {
      AlertRaise (
        Live->Uuid.Text,
        ALERT_CACHE_LOST,
        "The fast drive of /dev/%s has vanished in writeback mode. The next write restarts the machine. Reconnect it.",
        Live->Volume.Text);
    }

    return FALSE;
  }

  AlertClear (Live->Uuid.Text, ALERT_CACHE_LOST);
  if ((Errors == 0) && !Condition->Failing) {
    return FALSE;
  }

  if (LiveWritesBack (Live)) {
    if (!IsHalted (Live)) {
      PatientTreat (Patient, LeaveWriteback);
    }

    return TRUE;
  }

  if (Condition->ReadOnly || ((Errors != 0) && !AreHarmless (Live->Cache.Text, Errors))) {
    PatientTreat (Patient, Retire);
    return TRUE;
  }

  if (Errors != 0) {
    AlertRaise (
      Live->Uuid.Text,
      ALERT_CACHE_ERRORS,
      "The fast drive of /dev/%s could not read some data. The slow drive had it, so nothing was lost. If more fails, "
      "the cache will be retired.",
      Live->Volume.Text);
  }

  return FALSE;
}
