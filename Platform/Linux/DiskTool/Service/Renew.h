/** @file
  Erases a running volume's cache and attaches it again. The order outlasts a restart or a power cut.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_RENEW_H_
#define SERVICE_RENEW_H_

#include "Service/Patient.h"

/** Orders it, and tells whether the order is stored. **/
BOOLEAN
RenewOrder (IN CONST LIVE_BACKING *Live);

/** Starts the work, or goes on with it, if it is ordered and can be done. **/
VOID
RenewLook (IN OUT PATIENT *Patient);

#endif
