/** @file
  Recognises and mends a volume whose slow drive was given a partition table of its own.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef MEND_H_
#define MEND_H_

#include "Convert/Job.h"

/** Refuses such a drive for any other job, unless a flag gives the volume up. **/
BOOLEAN
MendCheckNotNeeded (IN JOB *Job);

/** Plans to bring the volume back, without a cache. **/
BOOLEAN
PlanMend (IN OUT JOB *Job);

#endif
