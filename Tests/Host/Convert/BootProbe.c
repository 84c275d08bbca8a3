/** @file
  Makes the checks that come before a conversion in the initramfs, and prints any refusal.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Hibernation.h"
#include "Boot/Route.h"
#include "Common/Refusal.h"

#include <stdio.h>

int
main (VOID)
{
  if (!HibernationCheckNone () || !RouteCheckInstalled ()) {
    puts (RefusalText ());
  }

  return 0;
}
