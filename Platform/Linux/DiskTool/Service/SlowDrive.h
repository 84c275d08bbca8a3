/** @file
  Tells the owner of a slow drive that fails requests or vanishes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_SLOW_DRIVE_H_
#define SERVICE_SLOW_DRIVE_H_

#include "Service/Patient.h"

/** Also keeps Linux from retrying failed write-back without a pause. **/
VOID
SlowDriveLook (IN OUT PATIENT *Patient);

/** For a volume that no longer runs, whatever the cause. **/
VOID
SlowDriveMissed (IN CONST PATIENT *Patient);

#endif
