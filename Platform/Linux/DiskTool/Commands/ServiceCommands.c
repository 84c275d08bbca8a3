/** @file
  The subcommands of the resident service.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Service/Serve.h"
#include "System/Alerts.h"

int
ServeCommand (int Count, char **Arguments)
{
  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  Serve ();
  return ShowRefusal (EXIT_REFUSED);
}

int
StandDownCommand (int Count, char **Arguments)
{
  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  ServeStandDown ();
  return 0;
}

int
DismissCommand (int Count, char **Arguments)
{
  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  AlertsDismiss ();
  return 0;
}
