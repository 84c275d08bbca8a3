/** @file
  The subcommand export, which copies a volume into an image file.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Commands/IdlePair.h"
#include "Common/Letters.h"
#include "Common/Progress.h"
#include "Rescue/Diagnosis.h"
#include "Rescue/Export.h"

#include <stdio.h>
#include <string.h>

#define EXIT_UNCERTAIN 3

STATIC VOID
PrintUncertain (IN UINT64 Offset, IN UINT64 Length)
{
  BreakProgress ();
  printf (EXPORT_LIST_LINE, Offset, Length);
}

/** Returns NULL if the export can go ahead, or else what the diagnosis leaves to be said. **/
STATIC CONST CHAR8 *
FindObstacle (IN CONST PAIR *Pair, IN BOOLEAN Salvage)
{
  CONST VOLUME *Volume = &Pair->Volume;

  if (!Salvage && Pair->Overwritten) {
    return ". For a copy before you mend it, name both drives to 'tiercache export --salvage'";
  }

  if (!Salvage && (Pair->CutOff.Length != 0)) {
    return ". If the size cannot be restored, 'tiercache export --salvage' copies what is left";
  }

  if (VolumeIsReadable (Volume)) {
    return NULL;
  }

  return (((Volume->Verdict == VerdictNeedsConsent) && (Volume->Cache != NULL) && (Volume->Cause != BcacheTruncated)) ||
          ((Volume->Backing != NULL) && Volume->Backing->Plausible && !Salvage))
           ? ". 'tiercache export --salvage' copies what there is"
           : "";
}

STATIC int
ExportPair (IN PAIR *Pair, IN BOOLEAN Salvage, IN CONST CHAR8 *Path)
{
  CONST CHAR8 *Obstacle = FindObstacle (Pair, Salvage);
  CHAR8 Name[PATH_MAX];
  UINT64 UncertainBytes;

  for (UINTN Index = 0; Index < Pair->Count; Index++) {
    if (Pair->Members[Index].Guessed) {
      Complain ("%s has a damaged superblock, whose contents are used even so", Pair->Members[Index].Name);
    }
  }

  (void)fprintf (stderr, "TierCache: %s\n", Diagnose (Pair));
  if (Obstacle != NULL) {
    Complain ("nothing was exported%s", Obstacle);
    return EXIT_REFUSED;
  }

  if (!ExportImage (Pair, Salvage, Path, PrintUncertain, &UncertainBytes)) {
    return ShowRefusal (EXIT_REFUSED);
  }

  (void)snprintf (Name, sizeof (Name), "%s", Path);
  LettersMakePlain (Name, FALSE);
  if (UncertainBytes != 0) {
    Complain (
      "wrote %s, but %llu bytes may be wrong. %s" EXPORT_LIST_SUFFIX " lists them by offset and length",
      Name,
      UncertainBytes,
      Name);
    return EXIT_UNCERTAIN;
  }

  printf ("Wrote %s, %llu bytes\n", Name, Pair->Volume.Backing->VolumeSize);
  return 0;
}

STATIC BOOLEAN
IsFreeName (IN CONST CHAR8 *Path, IN CONST CHAR8 *Suffix)
{
  CHAR8 Name[PATH_MAX + sizeof (EXPORT_LIST_SUFFIX)];
  struct stat Existing;

  (void)snprintf (Name, sizeof (Name), "%s%s", Path, Suffix);
  if (lstat (Name, &Existing) == 0) {
    Complain ("%s exists, and export overwrites nothing. Name a new image file last", Name);
    return FALSE;
  }

  return TRUE;
}

int
ExportCommand (int Count, char **Arguments)
{
  BOOLEAN Salvage = (Count > 1) && (strcmp (Arguments[1], "--salvage") == 0);
  int First = Salvage ? 2 : 1;
  CONST CHAR8 *Path = Arguments[Count - 1];
  PAIR *Pair;
  int Code;

  if (Count < First + 2) {
    return ShowUsage ();
  }

  // An old list would seem to be about the new image.
  if (!IsFreeName (Path, "") || !IsFreeName (Path, EXPORT_LIST_SUFFIX)) {
    return EXIT_USAGE;
  }

  Pair = IdlePairOpen (Arguments + First, (UINTN)(Count - First - 1), Salvage ? VolumeChoiceSalvage : VolumeChoiceNone);
  if (Pair == NULL) {
    return ShowRefusal (EXIT_USAGE);
  }

  Code = ExportPair (Pair, Salvage, Path);
  PairClose (Pair);
  return Code;
}
