/** @file
  Judges a cache's errors and its drive's health, and gets the volume out of harm's way.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_FAST_DRIVE_H_
#define SERVICE_FAST_DRIVE_H_

#include "Service/Patient.h"

/** Tells whether the cache is in such a state that nothing else is to be done with it. **/
BOOLEAN
FastDriveLook (IN OUT PATIENT *Patient);

#endif
