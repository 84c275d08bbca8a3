/** @file
  Lists a survey's modules and findings, and prints those that affect a volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Survey.h"

STATIC_ASSERT (
  (ModuleRoleNand == TIER_CACHE_ROLE_NAND) && (ModuleRoleOptane == TIER_CACHE_ROLE_OPTANE),
  "roles are passed on as they are");

/** Returns a module's first drive, or NULL past the last module. **/
STATIC CONST MODULE_DRIVE *
FindModule (IN CONST SURVEY *Survey, IN UINTN Index)
{
  for (CONST MODULE_DRIVE *Drive = Survey->Drives; Drive < Survey->Drives + Survey->Count; Drive++) {
    if (((Drive->Partner == NULL) || (Drive->Role == ModuleRoleNand)) && (Index-- == 0)) {
      return Drive;
    }
  }

  return NULL;
}

/** Steps through a module's drives. **/
STATIC CONST MODULE_DRIVE *
NextHalf (IN CONST MODULE_DRIVE *Drive)
{
  return (Drive->Role == ModuleRoleNand) ? Drive->Partner : NULL;
}

BOOLEAN
SurveyModule (IN CONST SURVEY *Survey, IN UINTN Index, OUT TIER_CACHE_MODULE *Module)
{
  for (CONST MODULE_DRIVE *Drive = FindModule (Survey, Index); Drive != NULL; Drive = NextHalf (Drive)) {
    TIER_CACHE_DRIVE *Listed = &Module->Drives[Module->DriveCount++];

    CopyMem (Listed, &Survey->Listed[Drive - Survey->Drives], sizeof (*Listed));
    Listed->VendorId = Drive->VendorId;
    Listed->DeviceId = Drive->DeviceId;
    Listed->Role = (UINT8)Drive->Role;
    Listed->LinkWidth = Drive->Link.Width;
    Listed->LinkSpeed = Drive->Link.Speed;
    Listed->ExpectedWidth = Drive->Expected.Width;
    Listed->ExpectedSpeed = Drive->Expected.Speed;
    Listed->CriticalWarning = Drive->CriticalWarning;
    Listed->PercentUsed = Drive->PercentUsed;
    CopyMem (Listed->Model, Drive->Model, sizeof (Drive->Model));
    CopyMem (Listed->Serial, Drive->Serial, sizeof (Drive->Serial));
    if (Drive->Product != NULL) {
      TEXT Product = TextStart (Module->Product, sizeof (Module->Product));

      TextAppend (&Product, Drive->Product);
    }
  }

  return Module->DriveCount != 0;
}

/** Skips *Index of a drive's findings, or of the machine's if Drive is NULL, and fills in the next. **/
STATIC BOOLEAN
PickFinding (
  IN CONST SURVEY *Survey, IN CONST MODULE_DRIVE *Drive OPTIONAL, IN OUT UINTN *Index, OUT TIER_CACHE_FINDING *Finding)
{
  for (MODULE_FINDING Kind = ModuleFindingNone + 1; Kind < ModuleFindingCount; Kind++) {
    if (
      ((Drive != NULL) ? ModuleReports (Drive, Kind) : ((Survey->MachineFindings & MODULE_BIT (Kind)) != 0)) &&
      ((*Index)-- == 0)) {
      TEXT Name = TextStart (Finding->Name, sizeof (Finding->Name));

      TextAppend (&Name, ModuleFindingName (Kind));
      ModuleDescribe (Drive, Kind, Finding->Message, sizeof (Finding->Message));
      return TRUE;
    }
  }

  return FALSE;
}

BOOLEAN
SurveyFinding (IN CONST SURVEY *Survey, IN UINTN Index, OUT TIER_CACHE_FINDING *Finding)
{
  CONST MODULE_DRIVE *Drive;

  for (Finding->Module = 0; (Drive = FindModule (Survey, Finding->Module)) != NULL; Finding->Module++) {
    for (; Drive != NULL; Drive = NextHalf (Drive)) {
      if (PickFinding (Survey, Drive, &Index, Finding)) {
        return TRUE;
      }
    }
  }

  Finding->Module = TIER_CACHE_NO_MODULE;
  return PickFinding (Survey, NULL, &Index, Finding);
}

STATIC VOID
SayFindings (IN CONST DISK *Only OPTIONAL)
{
  SURVEY *Survey = TakeSurvey (Only);
  TIER_CACHE_FINDING Finding;

  if (Survey != NULL) {
    for (UINTN Index = 0; SurveyFinding (Survey, Index, &Finding); Index++) {
      Say ("%a", Finding.Message);
    }

    FreePool (Survey);
  }
}

VOID
ExplainNewDisks (VOID)
{
  BOOLEAN Troubled = FALSE;
  DISK *Disk;

  for (Disk = FirstDisk (); Disk != NULL; Disk = NextDisk (Disk)) {
    Troubled |=
      !Disk->Explained && (Disk->Volume.Verdict != VerdictCached) && (Disk->Volume.Verdict != VerdictUncached);
  }

  if (Troubled) {
    SayFindings (NULL);
  }

  // A volume that works is still affected by a failing drive or a bad link beneath it.
  for (Disk = FirstDisk (); Disk != NULL; Disk = NextDisk (Disk)) {
    if (!Troubled && !Disk->Explained) {
      SayFindings (Disk);
    }

    Disk->Explained = TRUE;
  }
}
