/** @file
  The subcommands of tiercache-disk. Each gets its own name as Arguments[0], and returns the exit code.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef COMMANDS_H_
#define COMMANDS_H_

#define EXIT_REFUSED 1
#define EXIT_USAGE   2

#define PLAN_OPTIONS "[--dry-run] [--json] [--plan-id ID]"

// clang-format off
#define EACH_COMMAND(COMMAND) \
  COMMAND ("inspect", InspectCommand, "[--json] DEVICE...") \
  COMMAND ("export", ExportCommand, "[--salvage] DEVICE... OUT") \
  COMMAND ("scan", ScanCommand, "[IMAGE...]") \
  COMMAND ("partitions", PartitionsCommand, "DEV") \
  COMMAND ("carve", CarveCommand, "--device DEV --esp FAT_IMAGE [--esp-only] [--wipe] " PLAN_OPTIONS) \
  COMMAND ("create", JobCommand, "--cache DEV --backing DEV [--wipe-cache] [--wipe-backing] [--block-size 4096] " PLAN_OPTIONS) \
  COMMAND ("enable", JobCommand, "--cache DEV --backing DEV [--wipe-cache] [--break-other-systems] [--forget-volume] [--at-next-boot] " PLAN_OPTIONS) \
  COMMAND ("disable", JobCommand, "[--cache DEV] --backing DEV [--discard-dirty] [--trust-cache] [--at-next-boot] " PLAN_OPTIONS) \
  COMMAND ("attach", JobCommand, "--cache DEV --backing DEV [--wipe-cache] [--discard-dirty] [--trust-cache] [--at-next-boot] " PLAN_OPTIONS) \
  COMMAND ("detach", JobCommand, "[--cache DEV] --backing DEV [--discard-dirty] " PLAN_OPTIONS) \
  COMMAND ("mend", JobCommand, "[--cache DEV] --backing DEV [--discard-dirty] [--trust-cache] " PLAN_OPTIONS) \
  COMMAND ("request", RequestCommand, "") \
  COMMAND ("hand-off", HandOffCommand, "[FILE]") \
  COMMAND ("start", StartCommand, "") \
  COMMAND ("explain", ExplainCommand, "") \
  COMMAND ("discard-hibernated", DiscardHibernatedCommand, "") \
  COMMAND ("register", RegisterCommand, "DEVICE") \
  COMMAND ("await-cache", AwaitCacheCommand, "DEVICE SECONDS") \
  COMMAND ("run-uncached", RunUncachedCommand, "[--accept-loss] BACKING") \
  COMMAND ("guard", GuardCommand, "") \
  COMMAND ("serve", ServeCommand, "") \
  COMMAND ("stand-down", StandDownCommand, "") \
  COMMAND ("dismiss", DismissCommand, "") \
  COMMAND ("udev-properties", PropertiesCommand, "VOLUME") \
  COMMAND ("sleep", SleepCommand, "pre|post") \
  COMMAND ("stop", StopCommand, "") \
  COMMAND ("check-removal", CheckRemovalCommand, "") \
  COMMAND ("set-mode", SetModeCommand, "VOLUME MODE") \
  COMMAND ("fetch", FetchCommand, "VOLUME OFFSET+LENGTH...") \
  COMMAND ("health", HealthCommand, "DEVICE") \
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

/** Prints the latest refusal like Complain(), and returns Code. **/
int
ShowRefusal (int Code);

#endif
