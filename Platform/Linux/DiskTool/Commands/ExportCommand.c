/** @file
  The subcommand export, which copies a volume into an image file.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Common/Progress.h"
#include "Rescue/Export.h"

#include <stdio.h>
#include <string.h>

#define EXIT_UNCERTAIN 3

STATIC VOID
PrintUncertain (IN UINT64 Offset, IN UINT64 Length)
{
  BreakProgress ();
  printf ("uncertain %llu %llu\n", Offset, Length);
}

STATIC int
ExportPair (IN PAIR *Pair, IN BOOLEAN Salvage, IN CONST CHAR8 *Path)
{
  UINT64 UncertainBytes;

  for (UINTN Index = 0; Index < PAIR_MEMBERS; Index++) {
    if (Pair->Guessed[Index]) {
      Complain ("%s has a damaged superblock, whose contents are used even so", Pair->Files[Index].Name);
    }
  }

  (void)fprintf (stderr, "TierCache: %s\n", Pair->Message);
  if (!VolumeIsReadable (&Pair->Volume)) {
    Complain (
      "nothing was exported%s",
      (Pair->Volume.Verdict == VerdictNeedsConsent) ? ". 'tiercache export --salvage' copies what there is" : "");
    return EXIT_REFUSED;
  }

  if (!ExportImage (Pair, Salvage, Path, PrintUncertain, &UncertainBytes)) {
    return ShowRefusal (EXIT_REFUSED);
  }

  if (UncertainBytes != 0) {
    Complain ("wrote %s, but %llu bytes may be wrong. They are listed by offset and length", Path, UncertainBytes);
    return EXIT_UNCERTAIN;
  }

  printf ("Wrote %s, %llu bytes\n", Path, Pair->Volume.Backing->VolumeSize);
  return 0;
}

int
ExportCommand (int Count, char **Arguments)
{
  BOOLEAN Salvage = (Count > 1) && (strcmp (Arguments[1], "--salvage") == 0);
  int First = Salvage ? 2 : 1;
  CONST CHAR8 *Path = Arguments[Count - 1];
  struct stat Existing;
  PAIR Pair;
  int Code;

  if (Count < First + 2) {
    return ShowUsage ();
  }

  if (lstat (Path, &Existing) == 0) {
    Complain ("%s exists, and export overwrites nothing. Name a new image file last", Path);
    return EXIT_USAGE;
  }

  if (!PairOpen (
        &Pair, Arguments + First, (UINTN)(Count - First - 1), 0, Salvage ? VolumeChoiceSalvage : VolumeChoiceNone)) {
    return ShowRefusal (EXIT_USAGE);
  }

  Code = ExportPair (&Pair, Salvage, Path);
  PairClose (&Pair);
  return Code;
}
