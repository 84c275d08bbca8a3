/** @file
  The subcommand carve: a GPT with an ESP for the driver, and the rest of the drive for the cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Commands/Outcome.h"
#include "Common/LibraryServices.h"
#include "Common/Places.h"
#include "Common/Refusal.h"
#include "Convert/Carve.h"
#include "System/TargetPlace.h"
#include "System/Users.h"

#include <getopt.h>

typedef struct {
  CONST CHAR8 *Drive;
  CONST CHAR8 *Esp;
  CONST CHAR8 *PlanId;
  int EspOnly;
  int Wipe;
  int DryRun;
  int Json;
} OPTIONS;

STATIC BOOLEAN
Open (IN CONST OPTIONS *Options, OUT TARGET *Drive, OUT TARGET *Esp)
{
  if (!TargetFind (Drive, Options->Drive) || !TargetFind (Esp, Options->Esp)) {
    return FALSE;
  }

  if (Drive->Partition != 0) {
    return REFUSE ("%s is a partition. Name the whole drive.", Options->Drive);
  }

  // A drive that bcache holds cannot be opened to write. It is refused for its superblock, which says more.
  return TargetCheckSurroundings (Drive) && UsersCheckIdle (Drive) && TargetOpen (Esp, TargetToLook) &&
         TargetOpen (Drive, (Options->DryRun || UsersIncludeBcache (Drive)) ? TargetToRehearse : TargetToWrite);
}

/** The planner refuses a drive that is a member as a whole, or that is divided already. **/
STATIC BOOLEAN
CheckNoMemberInPartition (IN BCACHE_DEVICE *Drive)
{
  PLACES Places;

  if (!PlacesFind (Drive, &Places)) {
    return FALSE;
  }

  for (CONST PLACE *Place = Places.List; Place < Places.List + Places.Count; Place++) {
    if ((Place->Partition != 0) && BcacheIsMember (Place->Member.Status) && (PlacesReserved (&Places) == NULL)) {
      return REFUSE (
        "Partition %u of %s is part of a cached volume. Run `tiercache disable` first. If that volume is gone for "
        "good, erase the partition's signature with `wipefs --all`.",
        Place->Partition,
        Drive->Name);
    }
  }

  return TRUE;
}

STATIC int
Carve (IN CONST OPTIONS *Options)
{
  TARGET Drive = { .Device = NULL };
  TARGET Esp = { .Device = NULL };
  CARVING Carving = { .Host = &gLibraryServices, .EspOnly = Options->EspOnly != 0, .Wipe = Options->Wipe != 0 };
  OUTCOME Outcome = { .Json = Options->Json != 0, .ShowPlan = Options->DryRun != 0, .Outline = &Carving.Plan.Outline };
  BOOLEAN Ok = Open (Options, &Drive, &Esp);
  int Code;

  Carving.Drive = Drive.Device;
  Carving.Esp = Esp.Device;
  Ok = Ok && CheckNoMemberInPartition (Drive.Device) && CarvePlan (&Carving);
  if (Ok) {
    TargetBindPlan (&Drive, &Carving.Plan);
    Ok = PlanCheckId (Outcome.Outline, Options->PlanId);
  }

  if (Ok && !Options->DryRun) {
    Outcome.Changed = TRUE;
    Ok = PlanRun (&Carving.Plan, OutcomeLog (&Outcome));
    if (Ok && !TargetCloseChanged (&Drive)) {
      Outcome.Warning = RefusalText ();
    }
  }

  TargetClose (&Drive);
  TargetClose (&Esp);
  Outcome.Succeeded = Ok;
  Code = OutcomePrint (&Outcome);
  PlanFree (&Carving.Plan);
  return Code;
}

int
CarveCommand (int Count, char **Arguments)
{
  OPTIONS Options = { .Drive = NULL };
  int Option;

  CONST struct option Known[] = {
    { "device", required_argument, NULL, 'd' },   { "esp", required_argument, NULL, 'e' },
    { "plan-id", required_argument, NULL, 'p' },  { "esp-only", no_argument, &Options.EspOnly, TRUE },
    { "wipe", no_argument, &Options.Wipe, TRUE }, { "dry-run", no_argument, &Options.DryRun, TRUE },
    { "json", no_argument, &Options.Json, TRUE }, { NULL, 0, NULL, 0 },
  };

  while ((Option = getopt_long (Count, Arguments, "", Known, NULL)) != -1) {
    if (Option == 'd') {
      Options.Drive = optarg;
    } else if (Option == 'e') {
      Options.Esp = optarg;
    } else if (Option == 'p') {
      Options.PlanId = optarg;
    } else if (Option != 0) {
      return ShowUsage ();
    }
  }

  return ((optind != Count) || (Options.Drive == NULL) || (Options.Esp == NULL)) ? ShowUsage () : Carve (&Options);
}
