/** @file
  Asks both drives of a volume about their health from time to time, and tells the owner.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_WEAR_H_
#define SERVICE_WEAR_H_

#include "Service/Patient.h"

/** Brings each drive's condition up to date, if that is due. A hard drive that may be asleep is not asked. **/
VOID
WearLook (IN OUT PATIENT *Patient);

#endif
