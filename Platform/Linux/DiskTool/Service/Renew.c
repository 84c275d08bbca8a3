/** @file
  Erases a running volume's cache and attaches it again.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Renew.h"
#include "Common/Device.h"
#include "Runtime/Mode.h"
#include "Service/LiveJob.h"
#include "System/Alerts.h"
#include "System/Kept.h"
#include "System/State.h"

#include <stdlib.h>
#include <string.h>

/// Stored as it is. Until the work starts, it is empty.
typedef struct {
  UINT32 Started;
  UINT32 Mode; ///< The BCACHE_MODE to go back to.
  DRIVE_IDENTITY Cache;
} ORDER;

STATIC PATH
OrderPath (IN CONST LIVE_BACKING *Live)
{
  return KeptPath (KEPT_ERASING, KeptName (Live->Uuid.Text).Text);
}

STATIC ORDER
ReadOrder (IN CONST LIVE_BACKING *Live)
{
  ORDER Order;

  SystemReadBytes (OrderPath (Live), &Order, sizeof (Order));
  Order.Cache.Serial[REQUEST_SERIAL_SIZE - 1] = '\0';
  Order.Mode = MIN (Order.Mode, BcacheModeNone);
  return Order;
}

BOOLEAN
RenewOrder (IN CONST LIVE_BACKING *Live)
{
  StateRemove (StateRenewFailed, Live->Name.Text);
  if (SystemHas (OrderPath (Live)) || KeptWrite (KEPT_ERASING, KeptName (Live->Uuid.Text).Text, "", 0)) {
    return TRUE;
  }

  AlertRaise (
    Live->Uuid.Text,
    ALERT_CACHE_KEYS,
    "A LUKS header on /dev/%s has changed, and the cache may keep the old one. /var/lib cannot be written, so run "
    "`tiercache attach --wipe-cache` yourself.",
    Live->Volume.Text);
  return FALSE;
}

/** Without --wipe-cache, a drive that has been put to other use since the work was cut off is refused. **/
STATIC BOOLEAN
FindDrives (IN CONST LIVE_BACKING *Live, IN OUT ORDER *Order, IN OUT SESSION *Session)
{
  Session->Kind = JobAttach;
  Session->Unattended = TRUE;
  Session->Cache = &Session->CacheStorage;
  if (!TargetFind (&Session->Backing, SystemPath ("/dev/%s", Live->Name.Text).Text)) {
    return FALSE;
  }

  if (!LiveIsAttached (Live)) {
    return TargetLocate (Session->Cache, &Order->Cache) && SessionPrepare (Session);
  }

  Session->Flags = JOB_WIPE_CACHE;
  if (!TargetFind (Session->Cache, SystemPath ("/dev/%s", Live->Cache.Text).Text) || !SessionPrepare (Session)) {
    return FALSE;
  }

  if (Order->Started == 0) {
    *Order = (ORDER){ .Started = 1, .Mode = Live->Mode };
    (VOID) TargetIdentify (Session->Cache, &Order->Cache);
    KeptWrite (KEPT_ERASING, KeptName (Live->Uuid.Text).Text, Order, sizeof (*Order));
  }

  return TRUE;
}

STATIC BOOLEAN
Renew (IN CONST PATIENT *Patient)
{
  ORDER Order = ReadOrder (&Patient->Live);
  SESSION *Session;
  LIVE_BACKING Live;
  BOOLEAN Done;

  // The owner's command may have done the work while this one waited for the lock.
  if (!SystemHas (OrderPath (&Patient->Live)) || !LiveBackingRead (Patient->Live.Name.Text, &Live)) {
    return TRUE;
  }

  printf (
    "TierCache: A LUKS header on /dev/%s has changed. Erasing the cache, which may keep the old one.\n",
    Live.Volume.Text);
  Session = AllocateOrExit (sizeof (*Session));
  Done = FindDrives (&Live, &Order, Session) && LiveJobRun (Session, FALSE);
  free (Session);
  if (!Done) {
    // The order stays, for the next change or the next boot. By then the owner may have chosen another mode.
    if (LiveIsLinked (Live.Name.Text)) {
      KeptWrite (KEPT_ERASING, KeptName (Live.Uuid.Text).Text, "", 0);
    }

    StateWrite (StateRenewFailed, Live.Name.Text, "");
    AlertRaise (
      Live.Uuid.Text,
      ALERT_CACHE_KEYS,
      "A LUKS header on /dev/%s has changed, and the cache may keep the old one, with any key slot that was removed. "
      "Run `tiercache attach --wipe-cache`, which failed just now: %s",
      Live.Volume.Text,
      RefusalText ());
    return TRUE;
  }

  // The job has removed the order, unless /var has turned read-only. It must not be carried out again and again.
  if (SystemHas (OrderPath (&Live))) {
    StateWrite (StateRenewFailed, Live.Name.Text, "");
  }

  return ModeChange (Live.Name.Text, Order.Mode);
}

VOID
RenewLook (IN OUT PATIENT *Patient)
{
  CONST LIVE_BACKING *Live = &Patient->Live;

  if (!SystemHas (OrderPath (Live)) || StateHas (StateRenewFailed, Live->Name.Text)) {
    return;
  }

  if (LiveIsAttached (Live) || (ReadOrder (Live).Started != 0)) {
    PatientTreat (Patient, Renew);
  } else if (SystemHas (KeptPath (KEPT_UNERASED, KeptName (Live->Uuid.Text).Text))) {
    AlertRaise (
      Live->Uuid.Text,
      ALERT_CACHE_KEYS,
      "A LUKS header on /dev/%s has changed. Its former cache was not erased, and may keep the old one, with any key "
      "slot that was removed. If that drive still works, `tiercache detach --cache DEV` erases it.",
      Live->Volume.Text);
  }
}
