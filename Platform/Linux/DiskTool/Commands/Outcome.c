/** @file
  How a command that follows a plan ends.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Outcome.h"
#include "Commands/Commands.h"
#include "Common/Progress.h"
#include "Common/Json.h"
#include "Common/Refusal.h"

FILE *
OutcomeLog (IN CONST OUTCOME *Outcome)
{
  return Outcome->Json ? stderr : stdout;
}

STATIC VOID
WriteLines (IN CONST CHAR8 *Key, IN CONST PLAN_OUTLINE *Outline, IN BOOLEAN Steps)
{
  JsonOpen (Key, '[');
  for (UINTN Index = 0; Index < Outline->LineCount; Index++) {
    if ((Outline->Lines[Index].Step != 0) == Steps) {
      JsonString (NULL, Outline->Lines[Index].Text);
    }
  }

  JsonClose (']');
}

STATIC VOID
WriteRanges (IN CONST PLAN_OUTLINE *Outline)
{
  JsonOpen ("ranges", '[');
  for (UINTN Index = 0; Index < Outline->RangeCount; Index++) {
    CONST PLAN_RANGE *Range = &Outline->Ranges[Index];

    JsonOpen (NULL, '{');
    JsonString ("drive", Range->OnBacking ? "backing" : "cache");
    JsonNumber ("offset", Range->Start);
    JsonNumber ("length", Range->End - Range->Start);
    JsonClose ('}');
  }

  JsonClose (']');
}

STATIC VOID
WriteJson (IN CONST OUTCOME *Outcome, IN CONST CHAR8 *Result OPTIONAL)
{
  CHAR8 Id[PLAN_ID_SIZE];

  PlanId (Outcome->Outline, Id);
  JsonOpen (NULL, '{');
  JsonString ("refusal", Outcome->Succeeded ? NULL : RefusalText ());
  WriteLines ("steps", Outcome->Outline, TRUE);
  WriteLines ("notes", Outcome->Outline, FALSE);
  JsonString ("plan_id", Id);
  JsonString ("result", Result);
  JsonBoolean ("changed", Outcome->Changed);
  WriteRanges (Outcome->Outline);
  JsonClose ('}');
}

int
OutcomePrint (IN CONST OUTCOME *Outcome)
{
  CONST CHAR8 *Result = Outcome->Succeeded ? Outcome->Result : NULL;

  if ((Outcome->Warning != NULL) && (Outcome->Warning[0] != '\0')) {
    Result = Outcome->Warning;
  }

  BreakProgress ();
  if (Outcome->Json) {
    WriteJson (Outcome, Result);
    return Outcome->Succeeded ? 0 : EXIT_REFUSED;
  }

  if (Outcome->Succeeded && Outcome->ShowPlan) {
    PlanPrint (Outcome->Outline, stdout);
  }

  if (Result != NULL) {
    puts (Result);
  }

  return Outcome->Succeeded ? 0 : ShowRefusal (EXIT_REFUSED);
}
