/** @file
  Plans a fresh cache for a volume that runs without one.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef ATTACH_H_
#define ATTACH_H_

#include "Convert/Job.h"

/** Fills Job->Plan, or leaves a refusal. **/
BOOLEAN
PlanAttach (IN OUT JOB *Job);

/** Notes that the job's cache already serves the volume, and whether its drive has grown. **/
VOID
AttachNoteComplete (IN OUT JOB *Job);

#endif
