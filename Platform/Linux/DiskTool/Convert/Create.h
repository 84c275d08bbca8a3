/** @file
  Plans a new, empty volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CREATE_H_
#define CREATE_H_

#include "Convert/Job.h"

/** Fills Job->Plan, or leaves a refusal. **/
BOOLEAN
PlanCreate (IN OUT JOB *Job);

#endif
