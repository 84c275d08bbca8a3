/** @file
  Asks both drives of a volume about their health.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Wear.h"
#include "System/Activity.h"
#include "System/Alerts.h"

#include <string.h>

#define BUSY_MILLISECONDS 50000
#define IDLE_MILLISECONDS (30LL * 60 * 1000)

STATIC BOOLEAN
IsDue (IN OUT DRIVE_WATCH *Watch, IN CONST WORD *Member)
{
  INT64 Waited = SystemMilliseconds () - Watch->AskedAt;
  ACTIVITY Activity = ActivityOf (Member->Text);
  UINT64 Traffic = Activity.Read + Activity.Written;
  BOOLEAN Worked = Traffic != Watch->Traffic;

  if (strcmp (Watch->Member.Text, Member->Text) != 0) {
    *Watch = (DRIVE_WATCH){ .Member = *Member, .Traffic = Traffic };
    return Member->Text[0] != '\0';
  }

  if ((Member->Text[0] == '\0') || (Waited < BUSY_MILLISECONDS)) {
    return FALSE;
  }

  Watch->Traffic = Traffic;
  return Worked || ((Waited >= IDLE_MILLISECONDS) && (strncmp (Member->Text, "nvme", strlen ("nvme")) == 0));
}

STATIC VOID
Look (IN CONST LIVE_BACKING *Live, IN OUT DRIVE_WATCH *Watch, IN CONST WORD *Member, IN CONST CHAR8 *Topic)
{
  if (!IsDue (Watch, Member)) {
    return;
  }

  Watch->AskedAt = SystemMilliseconds ();
  Watch->Condition = ConditionOf (Member->Text);
  if (Watch->Condition.Trouble.Text[0] != '\0') {
    AlertRaise (Live->Uuid.Text, Topic, "%s", Watch->Condition.Trouble.Text);
  } else if (Watch->Condition.Known) {
    AlertClear (Live->Uuid.Text, Topic);
  }
}

VOID
WearLook (IN OUT PATIENT *Patient)
{
  Look (&Patient->Live, &Patient->Fast, &Patient->Live.Cache, ALERT_CACHE_HEALTH);
  Look (&Patient->Live, &Patient->Slow, &Patient->Live.Name, ALERT_SLOW_HEALTH);
}
