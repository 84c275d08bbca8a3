/** @file
  Tells the owner of trouble with a drive: in the journal, in `tiercache status`, and at each login.

  An alert lasts across restarts, until its cause is gone or the owner dismisses it. Everyone can read it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_ALERTS_H_
#define SYSTEM_ALERTS_H_

#include "System/System.h"

// A volume has at most one alert on each topic. `tiercache status --json` shows these words.
#define ALERT_CACHE_ERRORS "cache-errors"
#define ALERT_CACHE_LOST   "cache-lost"
#define ALERT_CACHE_HEALTH "cache-health"
#define ALERT_CACHE_MODE   "cache-mode"
#define ALERT_CACHE_KEYS   "cache-keys"
#define ALERT_UNREADABLE   "unreadable"
#define ALERT_DATA_LOST    "data-lost"
#define ALERT_SLOW_ERRORS  "backing-errors"
#define ALERT_SLOW_LOST    "backing-lost"
#define ALERT_SLOW_HEALTH  "backing-health"

/// For AlertClear().
#define ALERTS_OF_CACHE "cache-*"

/** Raises an alert for the volume with this backing UUID, unless this boot has already raised the same words. **/
FORMAT (3)
VOID
AlertRaise (IN CONST CHAR8 *Uuid, IN CONST CHAR8 *Topic, IN CONST CHAR8 *Format, ...);

/** Withdraws the alerts whose cause is gone. It does no disk I/O if there are none. **/
VOID
AlertClear (IN CONST CHAR8 *Uuid, IN CONST CHAR8 *Topics);

/** Brings back the alerts of earlier boots. **/
VOID AlertsRestore (VOID);

/** Withdraws every alert. A cause that lasts raises its alert again at the next boot. **/
VOID AlertsDismiss (VOID);

#endif
