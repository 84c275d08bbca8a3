/** @file
  The subcommands of tiercache-disk. Each gets its own name as Arguments[0], and returns the exit code.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef COMMANDS_H_
#define COMMANDS_H_

#define EXIT_REFUSED 1
#define EXIT_USAGE   2

// clang-format off
#define EACH_COMMAND(COMMAND) \
  COMMAND ("inspect", InspectCommand, "[--json] DEVICE...") \
  COMMAND ("export", ExportCommand, "[--salvage] DEVICE... OUT") \
  /* end of list */
// clang-format on

#define DECLARE_COMMAND(Name, Function, Usage) int Function (int Count, char **Arguments);
EACH_COMMAND (DECLARE_COMMAND)

/** Prints how the running subcommand is used, and returns EXIT_USAGE. **/
int
ShowUsage (void);

/** Prints "tiercache: " and a line on standard error. **/
__attribute__ ((format (printf, 1, 2))) void
Complain (const char *Format, ...);

#endif
