/** @file
  Plans the conversion of a volume back into a plain GPT disk.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef DISABLE_H_
#define DISABLE_H_

#include "Convert/Job.h"

/** Fills Job->Plan, or leaves a refusal. **/
BOOLEAN
PlanDisable (IN OUT JOB *Job);

#endif
