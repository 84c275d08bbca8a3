/** @file
  The subcommands create, enable, disable, attach, detach and mend.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Commands/Outcome.h"
#include "Common/Refusal.h"
#include "Runtime/Session.h"
#include "Service/LiveJob.h"
#include "System/State.h"

#include <Library/BaseMemoryLib.h>
#include <getopt.h>
#include <unistd.h>

// Beside the JOB_* flags.
#define OPTION_JOB_FLAGS    0x00FFU
#define OPTION_DRY_RUN      0x0100U
#define OPTION_AT_NEXT_BOOT 0x0200U
#define OPTION_JSON         0x0400U
#define OPTION_CACHE        0x0800U
#define OPTION_BACKING      0x1000U
#define OPTION_PLAN_ID      0x2000U
#define OPTION_BLOCK_SIZE   0x4000U
#define OPTIONS_OF_ALL      (OPTION_DRY_RUN | OPTION_JSON | OPTION_PLAN_ID | OPTION_CACHE | OPTION_BACKING)

STATIC CONST struct option mOptions[] = {
  { "cache", required_argument, NULL, OPTION_CACHE },
  { "backing", required_argument, NULL, OPTION_BACKING },
  { "plan-id", required_argument, NULL, OPTION_PLAN_ID },
  { "block-size", required_argument, NULL, OPTION_BLOCK_SIZE },
  { "wipe-cache", no_argument, NULL, JOB_WIPE_CACHE },
  { "wipe-backing", no_argument, NULL, JOB_WIPE_BACKING },
  { "break-other-systems", no_argument, NULL, JOB_BREAK_OTHER_SYSTEMS },
  { "discard-dirty", no_argument, NULL, JOB_DISCARD_DIRTY },
  { "trust-cache", no_argument, NULL, JOB_TRUST_CACHE },
  { "forget-volume", no_argument, NULL, JOB_FORGET_VOLUME },
  { "json", no_argument, NULL, OPTION_JSON },
  { "at-next-boot", no_argument, NULL, OPTION_AT_NEXT_BOOT },
  { "dry-run", no_argument, NULL, OPTION_DRY_RUN },
  { NULL, 0, NULL, 0 },
};

STATIC CONST UINT32 mAllowed[JobKindCount] = {
  [JobCreate] = JOB_WIPE_CACHE | JOB_WIPE_BACKING | OPTION_BLOCK_SIZE,
  [JobEnable] = JOB_WIPE_CACHE | JOB_BREAK_OTHER_SYSTEMS | JOB_FORGET_VOLUME | OPTION_AT_NEXT_BOOT,
  [JobDisable] = JOB_DISCARD_DIRTY | JOB_TRUST_CACHE | OPTION_AT_NEXT_BOOT,
  [JobAttach] = JOB_WIPE_CACHE | JOB_DISCARD_DIRTY | JOB_TRUST_CACHE | OPTION_AT_NEXT_BOOT,
  [JobMend] = JOB_DISCARD_DIRTY | JOB_TRUST_CACHE,
  [JobDetach] = JOB_DISCARD_DIRTY,
};

/** The disk is already as the user now wants it, so an earlier request for it must not run. **/
STATIC BOOLEAN
Withdraw (IN CONST SESSION *Session, IN OUT OUTCOME *Outcome)
{
  STATIC CHAR8 Result[80];
  REQUEST Pending;

  if ((RequestLoad (&Pending) != RequestFound) || (CompareMem (Pending.DiskGuid, Session->DiskGuid, GUID_SIZE) != 0)) {
    return TRUE;
  }

  if (!RequestRemove ()) {
    return FALSE;
  }

  snprintf (Result, sizeof (Result), "The request to %s at the next boot is withdrawn.", JobName (Pending.Kind));
  Outcome->Result = Result;
  Outcome->Changed = TRUE;
  return TRUE;
}

STATIC BOOLEAN
Postpone (IN OUT SESSION *Session, IN BOOLEAN DryRun, IN OUT OUTCOME *Outcome)
{
  REQUEST Request = {
    .Version = REQUEST_VERSION,
    .Kind = Session->Kind,
    .Flags = Session->Flags,
    .NeedsDriver = Session->Kind == JobEnable,
  };

  if (Session->Outline.StepCount == 0) {
    Outcome->ShowPlan = TRUE;
    return DryRun || Withdraw (Session, Outcome);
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

  Outcome->Changed = !DryRun;
  Outcome->Result = DryRun ? "The system runs from this disk, so these steps are taken early in the next boot."
                           : "The request is stored. Restart to carry it out; do not hibernate first.";
  return TRUE;
}

/** The guard and the alerts print on standard output, which a caller may be reading as JSON. **/
STATIC BOOLEAN
RunLive (IN OUT SESSION *Session)
{
  int Output = dup (STDOUT_FILENO);
  BOOLEAN Done;

  dup2 (fileno (Session->Log), STDOUT_FILENO);

  // An image has no name, and is refused.
  Done = (TargetIsImage (&Session->Backing) || (StateLockJob (Session->Backing.Name.Text) >= 0)) &&
         LiveJobRun (Session, FALSE);
  (void)fflush (stdout);
  dup2 (Output, STDOUT_FILENO);
  close (Output);
  return Done;
}

STATIC BOOLEAN
Perform (IN OUT SESSION *Session, IN BOOLEAN DryRun, IN OUT OUTCOME *Outcome)
{
  BOOLEAN Live = LiveJobApplies (Session);
  BOOLEAN Done;

  Outcome->ShowPlan = DryRun;
  if (Live && DryRun) {
    return LiveJobRun (Session, TRUE);
  }

  if (DryRun || Session->AtNextBoot) {
    return SessionCheckIdle (Session) && SessionPreview (Session) &&
           (!Session->AtNextBoot || Postpone (Session, DryRun, Outcome));
  }

  Session->Log = OutcomeLog (Outcome);
  Done = Live ? RunLive (Session) : SessionRun (Session);
  Outcome->Changed = Session->Wrote;
  Outcome->Result = Session->Wrote ? "Done." : NULL;
  return Done;
}

int
JobCommand (int Count, char **Arguments)
{
  SESSION Session = { .Kind = JobCreate };
  OUTCOME Outcome = { .Outline = &Session.Outline, .Warning = Session.Warning };
  CONST CHAR8 *Cache = NULL;
  CONST CHAR8 *Backing = NULL;
  UINT32 BlockSize = 0;
  UINT32 Options = 0;
  BOOLEAN Found;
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
    } else if (Option == OPTION_PLAN_ID) {
      Session.ShownPlanId = optarg;
    } else if ((Option == OPTION_BLOCK_SIZE) && (strcmp (optarg, "4096") == 0)) {
      BlockSize = SIZE_4KB;
    } else if ((Option == OPTION_BLOCK_SIZE) && (strcmp (optarg, "512") != 0)) {
      return ShowUsage ();
    }
  }

  if (
    (optind != Count) || (Backing == NULL) ||
    ((Cache == NULL) && (Session.Kind != JobDisable) && (Session.Kind != JobMend) && (Session.Kind != JobDetach))) {
    return ShowUsage ();
  }

  Session.Flags = Options & OPTION_JOB_FLAGS;
  Session.Cache = (Cache != NULL) ? &Session.CacheStorage : NULL;
  Session.AtNextBoot = (Options & OPTION_AT_NEXT_BOOT) != 0;
  Outcome.Json = (Options & OPTION_JSON) != 0;
  Found = TargetFind (&Session.Backing, Backing) && ((Cache == NULL) || TargetFind (Session.Cache, Cache));
  Session.Backing.LeastBlockSize = BlockSize;
  Outcome.Succeeded =
    Found && SessionPrepare (&Session) && Perform (&Session, (Options & OPTION_DRY_RUN) != 0, &Outcome);
  return OutcomePrint (&Outcome);
}
