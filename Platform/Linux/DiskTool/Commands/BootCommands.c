/** @file
  The subcommands that the initramfs and udev run to start volumes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Alone.h"
#include "Boot/Arrival.h"
#include "Boot/Hibernation.h"
#include "Boot/Initramfs.h"
#include "Boot/Problem.h"
#include "Commands/Commands.h"
#include "Common/Refusal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int
StartCommand (int Count, char **Arguments)
{
  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  if (InitramfsStart ()) {
    return 0;
  }

  printf (
    "TierCache: %s\nTierCache: the boot has stopped. Mend the cause, and type 'exit' to try again.\n", RefusalText ());
  return EXIT_REFUSED;
}

int
ExplainCommand (int Count, char **Arguments)
{
  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  ProblemShowAll ();
  ProblemShowWaiting ();
  return 0;
}

int
DiscardHibernatedCommand (int Count, char **Arguments)
{
  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  return HibernationDiscard () ? 0 : ShowRefusal (EXIT_REFUSED);
}

int
RegisterCommand (int Count, char **Arguments)
{
  if (Count != 2) {
    return ShowUsage ();
  }

  return ArrivalRegister (DeviceName (Arguments[1]).Text) ? 0 : ShowRefusal (EXIT_REFUSED);
}

int
AwaitCacheCommand (int Count, char **Arguments)
{
  UINTN Digits = (Count == 3) ? strspn (Arguments[2], "0123456789") : 0;

  if ((Digits == 0) || (Digits > 6) || (Arguments[2][Digits] != '\0')) {
    return ShowUsage ();
  }

  // The cause of a failure is in a note already.
  return AloneAwaitCache (DeviceName (Arguments[1]).Text, strtoll (Arguments[2], NULL, 10)) ? 0 : EXIT_REFUSED;
}

int
RunUncachedCommand (int Count, char **Arguments)
{
  BOOLEAN Accepted = (Count == 3) && (strcmp (Arguments[1], "--accept-loss") == 0);
  CONST CHAR8 *Device = Arguments[Count - 1];
  BOOLEAN Needed;

  if ((Count != 2) && !Accepted) {
    return ShowUsage ();
  }

  if (!ArrivalRunUncached (DeviceName (Device).Text, Accepted, &Needed)) {
    return ShowRefusal (EXIT_REFUSED);
  }

  printf (
    "%s %s\n",
    Device,
    Needed ? "no longer needs its cache. In the initramfs, type 'exit' to go on." : "already runs without a cache.");
  return 0;
}
