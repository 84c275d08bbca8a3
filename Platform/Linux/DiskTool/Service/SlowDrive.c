/** @file
  Tells the owner of a slow drive that fails requests or vanishes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/SlowDrive.h"
#include "Runtime/Writeback.h"
#include "Service/KernelLog.h"
#include "System/Alerts.h"
#include "System/State.h"

/// So many failures between two looks, with no success, are a write-back that spins.
#define SPINNING_ERRORS   16
#define REST_MILLISECONDS 50000

/** ServeStandDown() ends the rest too. **/
STATIC VOID
RestWriteback (IN OUT PATIENT *Patient, IN BOOLEAN Spins)
{
  CONST CHAR8 *Name = Patient->Live.Name.Text;

  if (Spins && (Patient->ResumeAt == 0) && SettingIs (Name, "writeback_running", "1")) {
    StateWrite (StatePaused, Name, "");
    SettingWrite (Name, "writeback_running", "0");
    Patient->ResumeAt = SystemMilliseconds () + REST_MILLISECONDS;
  } else if ((Patient->ResumeAt != 0) && (SystemMilliseconds () >= Patient->ResumeAt)) {
    int Lock = StateLock ();

    WritebackResume ();
    StateUnlock (Lock);
    Patient->ResumeAt = 0;
  }
}

VOID
SlowDriveLook (IN OUT PATIENT *Patient)
{
  CONST LIVE_BACKING *Live = &Patient->Live;
  UINT64 Errors = BackingErrors (Live->Name.Text);
  UINT64 WrittenBack = SettingAmount (Live->Name.Text, "cache/internal/writeback_keys_done");

  // The log is read after the count, so that it is never behind.
  if (Errors != 0) {
    (VOID) KernelLogRead ();
    if (KernelLogHasFailedDirtyReads () || StateHas (StateStuck, Live->Name.Text)) {
      Errors = KernelLogOwnErrors (Live->Name.Text);
    }
  }

  AlertClear (Live->Uuid.Text, ALERT_SLOW_LOST);
  if (Errors != 0) {
    AlertRaise (
      Live->Uuid.Text,
      ALERT_SLOW_ERRORS,
      "The slow drive of /dev/%s has failed a request. It holds your data, so back up now, with both drives in place. "
      "`dmesg` has the details.",
      Live->Volume.Text);
  }

  RestWriteback (
    Patient,
    (Live->State == BcacheStateDirty) && (Errors >= Patient->SlowErrors + SPINNING_ERRORS) &&
      (WrittenBack == Patient->ExtentsWrittenBack));
  Patient->SlowErrors = Errors;
  Patient->ExtentsWrittenBack = WrittenBack;
}

VOID
SlowDriveMissed (IN CONST PATIENT *Patient)
{
  CONST LIVE_BACKING *Live = &Patient->Live;

  if (!SystemHas (SystemPath (BLOCK_FOLDER "%s", Live->Name.Text))) {
    AlertRaise (
      Live->Uuid.Text,
      ALERT_SLOW_LOST,
      "/dev/%s has lost its slow drive, /dev/%s, and has stopped. Reconnect that drive and restart.%s",
      Live->Volume.Text,
      Live->Name.Text,
      LiveWritesBack (Live) ? " Keep the fast drive as it is: the newest data may be only there." : "");
  }
}
