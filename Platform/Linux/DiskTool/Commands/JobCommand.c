/** @file
  The subcommands create, enable, disable and attach.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Common/Refusal.h"
#include "Runtime/Session.h"

#include <Library/BaseMemoryLib.h>
#include <getopt.h>

// Beside the JOB_* flags.
#define OPTION_JOB_FLAGS        0x00FFU
#define OPTION_DRY_RUN          0x0100U
#define OPTION_AT_NEXT_BOOT     0x0200U
#define OPTION_SKIP_BOOT_CHECKS 0x0400U
#define OPTION_CACHE            0x0800U
#define OPTION_BACKING          0x1000U
#define OPTION_BLOCK_SIZE       0x2000U
#define OPTIONS_OF_ALL          (OPTION_DRY_RUN | OPTION_CACHE | OPTION_BACKING)

STATIC CONST struct option mOptions[] = {
  { "cache", required_argument, NULL, OPTION_CACHE },
  { "backing", required_argument, NULL, OPTION_BACKING },
  { "block-size", required_argument, NULL, OPTION_BLOCK_SIZE },
  { "wipe-cache", no_argument, NULL, JOB_WIPE_CACHE },
  { "wipe-backing", no_argument, NULL, JOB_WIPE_BACKING },
  { "break-other-systems", no_argument, NULL, JOB_BREAK_OTHER_SYSTEMS },
  { "discard-dirty", no_argument, NULL, JOB_DISCARD_DIRTY },
  { "skip-boot-checks", no_argument, NULL, OPTION_SKIP_BOOT_CHECKS },
  { "at-next-boot", no_argument, NULL, OPTION_AT_NEXT_BOOT },
  { "dry-run", no_argument, NULL, OPTION_DRY_RUN },
  { NULL, 0, NULL, 0 },
};

STATIC CONST UINT32 mAllowed[JobKindCount] = {
  [JobCreate] = JOB_WIPE_CACHE | JOB_WIPE_BACKING | OPTION_BLOCK_SIZE,
  [JobEnable] = JOB_WIPE_CACHE | JOB_BREAK_OTHER_SYSTEMS | OPTION_SKIP_BOOT_CHECKS | OPTION_AT_NEXT_BOOT,
  [JobDisable] = JOB_DISCARD_DIRTY | OPTION_AT_NEXT_BOOT,
  [JobAttach] = JOB_WIPE_CACHE | JOB_DISCARD_DIRTY | OPTION_AT_NEXT_BOOT,
};

/** The disk is already as the user now wants it, so an earlier request for it must not run. **/
STATIC BOOLEAN
Withdraw (IN CONST SESSION *Session)
{
  REQUEST Pending;

  if ((RequestLoad (&Pending) != RequestFound) || (CompareMem (Pending.DiskGuid, Session->DiskGuid, GUID_SIZE) != 0)) {
    return TRUE;
  }

  if (!RequestRemove ()) {
    return FALSE;
  }

  printf ("The request to %s at the next boot is withdrawn.\n", JobName (Pending.Kind));
  return TRUE;
}

STATIC BOOLEAN
Postpone (IN OUT SESSION *Session, IN UINT32 Options)
{
  BOOLEAN DryRun = (Options & OPTION_DRY_RUN) != 0;
  REQUEST Request = {
    .Version = REQUEST_VERSION,
    .Kind = Session->Kind,
    .Flags = Session->Flags,
    .NeedsDriver = (Session->Kind == JobEnable) && ((Options & OPTION_SKIP_BOOT_CHECKS) == 0),
  };

  if (!SessionCheckIdle (Session, TRUE) || !SessionPreview (Session, DryRun ? stdout : NULL)) {
    return FALSE;
  }

  if (Session->StepCount == 0) {
    return DryRun || (SessionPreview (Session, stdout) && Withdraw (Session));
  }

  if (IsZeroBuffer (Session->DiskGuid, GUID_SIZE)) {
    return REFUSE (
      "%s has no GPT GUID, by which the next boot could be sure of it. Run the command from a live USB.",
      Session->Backing.Path);
  }

  CopyMem (Request.DiskGuid, Session->DiskGuid, GUID_SIZE);
  if (
    !TargetIdentify (&Session->Backing, &Request.Backing) ||
    ((Session->Cache != NULL) && !TargetIdentify (Session->Cache, &Request.Cache)) ||
    (!DryRun && !RequestStore (&Request))) {
    return FALSE;
  }

  puts (
    DryRun ? "The system runs from this disk, so these steps are taken early in the next boot."
           : "The request is stored. Restart to carry it out; do not hibernate first.");
  return TRUE;
}

STATIC BOOLEAN
Perform (IN OUT SESSION *Session, IN UINT32 Options)
{
  if ((Options & OPTION_AT_NEXT_BOOT) != 0) {
    return Postpone (Session, Options);
  }

  if ((Options & OPTION_DRY_RUN) != 0) {
    return SessionCheckIdle (Session, FALSE) && SessionPreview (Session, stdout);
  }

  if (!SessionRun (Session)) {
    return FALSE;
  }

  if (Session->Wrote) {
    puts ("Done.");
  }

  return TRUE;
}

int
JobCommand (int Count, char **Arguments)
{
  STATIC SESSION Session;
  CONST CHAR8 *Cache = NULL;
  CONST CHAR8 *Backing = NULL;
  UINT32 Options = 0;
  int Option;

  while ((Session.Kind < JobKindCount - 1) && (strcmp (JobName (Session.Kind), Arguments[0]) != 0)) {
    Session.Kind++;
  }

  while ((Option = getopt_long (Count, Arguments, "", mOptions, NULL)) != -1) {
    if ((Option == '?') || (((UINT32)Option & (mAllowed[Session.Kind] | OPTIONS_OF_ALL)) == 0)) {
      return ShowUsage ();
    }

    Options |= (UINT32)Option;
    if (Option == OPTION_CACHE) {
      Cache = optarg;
    } else if (Option == OPTION_BACKING) {
      Backing = optarg;
    } else if ((Option == OPTION_BLOCK_SIZE) && (strcmp (optarg, "4096") == 0)) {
      Session.BlockSize = SIZE_4KB;
    } else if ((Option == OPTION_BLOCK_SIZE) && (strcmp (optarg, "512") != 0)) {
      return ShowUsage ();
    }
  }

  if ((optind != Count) || (Backing == NULL) || ((Cache == NULL) && (Session.Kind != JobDisable))) {
    return ShowUsage ();
  }

  Session.Flags = Options & OPTION_JOB_FLAGS;
  Session.Cache = (Cache != NULL) ? &Session.CacheStorage : NULL;
  if (
    !TargetFind (&Session.Backing, Backing) || ((Cache != NULL) && !TargetFind (Session.Cache, Cache)) ||
    !SessionPrepare (&Session) || !Perform (&Session, Options)) {
    Complain ("%s", RefusalText ());
    return EXIT_REFUSED;
  }

  return 0;
}
