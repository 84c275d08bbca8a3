/** @file
  What each form shows.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Setup.h"

#include <Library/PrintLib.h>

#define ANY_MODULE MAX_UINTN

STATIC VOID
AddFindings (IN UINTN Module)
{
  TIER_CACHE_FINDING Finding;

  for (UINTN Index = 0; ClientGetFinding (Index, &Finding); Index++) {
    if ((Module == ANY_MODULE) || (Finding.Module == Module)) {
      LayoutText ("%a.", Finding.Message);
      LayoutHeading ("");
    }
  }
}

STATIC VOID
FillMain (IN OUT SELECTION *Selection)
{
  EFI_STATUS Status = ClientScan ();
  TIER_CACHE_VOLUME Volume;
  TIER_CACHE_MODULE Module;
  TIER_CACHE_FINDING Finding;
  CHAR8 Text[CLIENT_TEXT_SIZE];
  UINT16 Index;

  if (Status == EFI_NOT_STARTED) {
    LayoutText (CLIENT_NO_DRIVER);
    return;
  }

  LayoutHeading ("Volumes");
  for (Index = 0; (Index < QUESTION_RUN) && ClientGetVolume (Index, &Volume); Index++) {
    Selection->VolumeIds[Index] = Volume.Id;
    AsciiSPrint (Text, sizeof (Text), "%a: %a", Volume.Name, ClientStatusText (&Volume));
    LayoutLink (FORM_VOLUME, QUESTION_VOLUME + Index, Text, "Shows the volume's state, and what can be done with it.");
  }
  if (Index == 0) {
    LayoutText ("No bcache volume was found.");
  }

  LayoutHeading ("");
  LayoutHeading ("Modules and NVMe drives");
  for (Index = 0; (Index < QUESTION_RUN) && ClientGetModule (Index, &Module); Index++) {
    ClientModuleTitle (&Module, Text);
    LayoutLink (FORM_MODULE, QUESTION_MODULE + Index, Text, "Shows each drive's root port, link and health.");
  }
  if (Index == 0) {
    LayoutText (EFI_ERROR (Status) ? "The drives could not be listed: %r." : "No NVMe drive was found.", Status);
  }

  if (ClientGetFinding (0, &Finding)) {
    LayoutHeading ("");
    LayoutHeading ("Problems");
    AddFindings (ANY_MODULE);
  }
}

STATIC VOID
FillVolume (IN CONST TIER_CACHE_VOLUME *Volume)
{
  // A healthy volume's message would only repeat the figures below.
  if (Volume->Verdict != TIER_CACHE_VERDICT_CACHED) {
    LayoutText ("%a.", ClientExplanation (Volume));
    LayoutHeading ("");
  }
  for (UINT16 Index = 0; Index < CLIENT_ACTION_COUNT; Index++) {
    if ((Volume->Actions & gClientActions[Index].Action) != 0) {
      LayoutLink (FORM_CONFIRM, QUESTION_ACTION + Index, gClientActions[Index].Title, "Explains this, and asks first.");
    }
  }
  if (Volume->Actions != 0) {
    LayoutHeading ("");
  }
  ClientDescribeVolume (Volume, LayoutRow);
}

STATIC VOID
FillConfirmation (IN CONST TIER_CACHE_VOLUME *Volume, IN CONST CLIENT_ACTION *Action)
{
  CHAR8 Text[CLIENT_TEXT_SIZE];

  AsciiSPrint (Text, sizeof (Text), "%a: %a", Action->Title, Volume->Name);
  LayoutHeading (Text);
  LayoutHeading ("");
  LayoutHeading (Action->Warning);
  LayoutHeading ("");
  if (Action->Word == NULL) {
    LayoutButton (QUESTION_CONFIRM, "Start", "Press Enter to start, or Esc to go back.");
  } else {
    AsciiSPrint (Text, sizeof (Text), "Type %a to confirm", Action->Word);
    LayoutField (QUESTION_CONFIRM, Text, "Press Enter, type the word, and press Enter again. Esc goes back.");
  }
}

STATIC VOID
FillModule (IN UINTN Number)
{
  TIER_CACHE_MODULE Module;

  if (!ClientGetModule (Number, &Module)) {
    LayoutText ("The module has gone.");
    return;
  }
  AddFindings (Number);
  for (UINTN Index = 0; Index < Module.DriveCount; Index++) {
    LayoutHeading (ClientDriveTitle (&Module, Index));
    ClientDescribeDrive (&Module.Drives[Index], LayoutRow);
  }
}

EFI_STATUS
FormFill (IN EFI_FORM_ID Form, IN OUT SELECTION *Selection)
{
  TIER_CACHE_VOLUME Volume;
  CHAR8 Text[CLIENT_TEXT_SIZE];
  EFI_STATUS Status = LayoutBegin (Form);

  if (EFI_ERROR (Status)) {
    return Status;
  }
  if (Form == FORM_MAIN) {
    FillMain (Selection);
  } else if (Form == FORM_MODULE) {
    FillModule (Selection->Module);
  } else if (!ClientFindVolume (Selection->VolumeId, &Volume)) {
    LayoutText ("The volume has gone.");
  } else if (Form == FORM_VOLUME) {
    AsciiSPrint (Text, sizeof (Text), "%a: %a", Volume.Name, ClientStatusText (&Volume));
    LayoutHeading (Text);
    FillVolume (&Volume);
  } else if (Selection->Action != NULL) {
    FillConfirmation (&Volume, Selection->Action);
  }
  return LayoutEnd ();
}
