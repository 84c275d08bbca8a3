/** @file
  Plans the conversion of a plain GPT disk into a cached volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef ENABLE_H_
#define ENABLE_H_

#include "Convert/Job.h"

/** Fills Job->Plan, or leaves a refusal. **/
BOOLEAN
PlanEnable (IN OUT JOB *Job);

#endif
