/** @file
  How a command that follows a plan ends: in words, or as one JSON object for programs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef OUTCOME_H_
#define OUTCOME_H_

#include "Common/Plan.h"

typedef struct {
  BOOLEAN Json;
  BOOLEAN Succeeded; ///< Otherwise there is a refusal.
  BOOLEAN Changed;   ///< A drive was written, or a request was stored or withdrawn.
  BOOLEAN ShowPlan;  ///< For words: the plan has not been printed by running it.
  CONST PLAN_OUTLINE *Outline;
  CONST CHAR8 *Result;  ///< The closing line; or NULL.
  CONST CHAR8 *Warning; ///< Takes the place of Result, unless it is NULL or empty.
} OUTCOME;

/** Returns where the steps of a running plan are printed. **/
FILE *
OutcomeLog (IN CONST OUTCOME *Outcome);

/** Prints the outcome, and returns the exit code. **/
int
OutcomePrint (IN CONST OUTCOME *Outcome);

#endif
