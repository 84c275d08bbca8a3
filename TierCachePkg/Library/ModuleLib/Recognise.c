/** @file
  Pairs controllers into cards and diagnoses them. Position on the bus never counts.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Parts.h"

typedef BOOLEAN (*MATCH) (CONST MODULE_DRIVE *Drive, CONST MODULE_DRIVE *Other);

/// A shared stem is enough, even for a part that the table lacks.
STATIC BOOLEAN
MatchesBySerial (IN CONST MODULE_DRIVE *Drive, IN CONST MODULE_DRIVE *Other)
{
  MODULE_ROLE Role = ModuleRoleBySerial (Drive);
  MODULE_ROLE OtherRole = ModuleRoleBySerial (Other);

  return (Role != ModuleRoleNone) && (OtherRole != ModuleRoleNone) && (Role != OtherRole) &&
         (Drive->Product == Other->Product) && ((Drive->Role == ModuleRoleNone) || (Drive->Role != Other->Role)) &&
         ModuleSharesStem (Drive, Other);
}

/// Opposite halves of one product, unless their serials prove that they are on different cards.
STATIC BOOLEAN
MatchesByPart (IN CONST MODULE_DRIVE *Drive, IN CONST MODULE_DRIVE *Other)
{
  CONST MODULE_PART *Part = ModuleFindPart (Drive);

  return (Part != NULL) && (Drive->Product == Other->Product) && (Drive->Role != ModuleRoleNone) &&
         (Other->Role != ModuleRoleNone) && (Drive->Role != Other->Role) &&
         (((Part->Flags & PART_SERIAL_STEM) == 0) || (Drive->Serial[0] == '\0') || (Other->Serial[0] == '\0'));
}

/// Returns how many unpaired drives match, and one of them.
STATIC UINTN
FindMatches (IN MODULE_DRIVE *Drives, IN UINTN Count, IN MODULE_DRIVE *Drive, IN MATCH Match, OUT MODULE_DRIVE **Found)
{
  UINTN Matches = 0;

  for (MODULE_DRIVE *Other = Drives; Other < Drives + Count; Other++) {
    if ((Other->Partner == NULL) && Match (Drive, Other)) {
      *Found = Other;
      Matches++;
    }
  }
  return Matches;
}

/// Pairs only drives that are each other's one match: a guess could propose the wrong cache.
STATIC VOID
Pair (IN OUT MODULE_DRIVE *Drives, IN UINTN Count, IN MATCH Match)
{
  MODULE_DRIVE *Other;
  MODULE_DRIVE *Back;

  for (MODULE_DRIVE *Drive = Drives; Drive < Drives + Count; Drive++) {
    if (
      (Drive->Partner == NULL) && (FindMatches (Drives, Count, Drive, Match, &Other) == 1) &&
      (FindMatches (Drives, Count, Other, Match, &Back) == 1)) {
      Drive->Partner = Other;
      Other->Partner = Drive;
    }
  }
}

/// A half is missing only if no unpaired drive could be it.
STATIC BOOLEAN
IsAlone (IN MODULE_DRIVE *Drives, IN UINTN Count, IN CONST MODULE_DRIVE *Drive)
{
  for (MODULE_DRIVE *Other = Drives; Other < Drives + Count; Other++) {
    if (
      (Other->Partner == NULL) && (Other->Product == Drive->Product) &&
      ((Other->Role == ModuleRoleNone) || MatchesBySerial (Drive, Other) || MatchesByPart (Drive, Other))) {
      return FALSE;
    }
  }
  return Drive->Partner == NULL;
}

STATIC VOID
Diagnose (IN MODULE_DRIVE *Drives, IN UINTN Count, IN OUT MODULE_DRIVE *Drive)
{
  CONST MODULE_PART *Part = ModuleFindPart (Drive);
  UINT32 Findings = 0;

  if ((Part != NULL) && ((Part->Flags & PART_HYBRID) != 0) && IsAlone (Drives, Count, Drive)) {
    Findings |= MODULE_BIT ((Drive->Role == ModuleRoleNand) ? ModuleFindingNandOnly : ModuleFindingOptaneOnly);
  }

  // An ordinary drive in a lesser slot is its owner's choice; a known part should get its rating.
  if ((Part != NULL) && (Part->Link.Width != 0)) {
    Drive->Expected = Part->Link;
  } else {
    Drive->Expected.Width = MIN (Drive->DriveLimit.Width, Drive->PortLimit.Width);
    Drive->Expected.Speed = MIN (Drive->DriveLimit.Speed, Drive->PortLimit.Speed);
  }
  if ((Drive->Link.Width != 0) && (Drive->Link.Width < Drive->Expected.Width)) {
    Findings |= MODULE_BIT (ModuleFindingNarrowLink);
  }
  if ((Drive->Link.Speed != 0) && (Drive->Link.Speed < Drive->Expected.Speed)) {
    Findings |= MODULE_BIT (ModuleFindingSlowLink);
  }

  if (Drive->HasRstSignature || ((Drive->Partner != NULL) && Drive->Partner->HasRstSignature)) {
    Findings |= MODULE_BIT (ModuleFindingRstVolume);
  }
  if (Drive->CriticalWarning != 0) {
    Findings |= MODULE_BIT (ModuleFindingCritical);
  }
  if (Drive->PercentUsed >= 100) {
    Findings |= MODULE_BIT (ModuleFindingWornOut);
  }
  Drive->Findings = Findings;
}

VOID
ModuleRecognise (IN OUT MODULE_DRIVE *Drives, IN UINTN Count)
{
  MODULE_DRIVE *Drive;

  if (Count == 0) {
    return;
  }
  for (Drive = Drives; Drive < Drives + Count; Drive++) {
    CONST MODULE_PART *Part = ModuleFindPart (Drive);

    Drive->Product = (Part != NULL) ? Part->Product : NULL;
    Drive->Role = (Part != NULL) ? ModuleRoleInPart (Drive, Part) : ModuleRoleNone;
    Drive->Partner = NULL;
  }

  Pair (Drives, Count, MatchesBySerial);
  Pair (Drives, Count, MatchesByPart);

  for (Drive = Drives; Drive < Drives + Count; Drive++) {
    if ((Drive->Partner != NULL) && (Drive->Role == ModuleRoleNone)) {
      Drive->Role = ModuleRoleBySerial (Drive);
    }
    if ((Drive->Partner != NULL) && (Drive->Product == NULL)) {
      Drive->Product = "Hybrid module";
    }
  }
  for (Drive = Drives; Drive < Drives + Count; Drive++) {
    Diagnose (Drives, Count, Drive);
  }
}

BOOLEAN
ModuleReports (IN CONST MODULE_DRIVE *Drive, IN MODULE_FINDING Finding)
{
  return ((Drive->Findings & MODULE_BIT (Finding)) != 0) &&
         ((Finding != ModuleFindingRstVolume) || (Drive->Partner == NULL) || (Drive->Role == ModuleRoleNand));
}
