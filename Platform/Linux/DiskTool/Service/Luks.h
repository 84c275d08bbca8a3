/** @file
  Notices when a LUKS header on a volume changes.

  bcache writes new data to a new place, so the cache keeps the old header, with any key slot that was removed.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_LUKS_H_
#define SERVICE_LUKS_H_

#include "System/Settings.h"

/** Returns a descriptor that is readable when a header may have changed, or -1. **/
int LuksOpen (VOID);

/** Tells when the headers are next to be compared: shortly after a device on a volume has appeared or been written. **/
INT64 LuksDue (VOID);

/** Puts the comparison off for a moment, or with Done until the next event. **/
VOID
LuksPutOff (IN BOOLEAN Done);

/** Compares a volume's headers with those last seen, and orders the erasing of its cache if any differs. **/
VOID
LuksCompare (IN CONST LIVE_BACKING *Live);

#endif
