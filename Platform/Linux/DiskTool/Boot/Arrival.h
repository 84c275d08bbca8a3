/** @file
  What udev does with each bcache member that appears, in place of stock bcache's registration.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_ARRIVAL_H_
#define BOOT_ARRIVAL_H_

#include <Base.h>

/** Starts what a member completes, or keeps it until its partner appears. Leaves a refusal for any other device. **/
BOOLEAN
ArrivalRegister (IN CONST CHAR8 *Name);

/** Cuts a clean backing loose from its cache, so that it starts alone. Sets Needed if it was not loose already. **/
BOOLEAN
ArrivalRunUncached (IN CONST CHAR8 *Name, IN BOOLEAN AcceptLoss, OUT BOOLEAN *Needed);

#endif
