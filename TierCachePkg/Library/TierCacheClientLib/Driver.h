/** @file
  The way to the boot driver, private to this library.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CLIENT_DRIVER_H_
#define CLIENT_DRIVER_H_

#include <Library/TierCacheClientLib.h>

/** Returns the protocol, or NULL. It is not to be kept. **/
TIER_CACHE_PROTOCOL *ClientLocate (VOID);

#endif
