/** @file
  Plans the jobs that turn caching on and off. Docs/Conversion.md gives the order of writes and its reasons.

  A job keeps no record of its progress. It plans from what the drives hold, so a job that was
  cut off is finished by running it again.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef PLANNER_H_
#define PLANNER_H_

#include "Convert/Job.h"

/** Makes every check, and fills Job->Plan or leaves a refusal. Writes nothing. Always needs JobFree(). **/
BOOLEAN
JobPlan (IN OUT JOB *Job);

/** Frees what JobPlan() made. **/
VOID
JobFree (IN OUT JOB *Job);

/** Reads a drive's superblock, and refuses a drive that no job can use. **/
BOOLEAN
JobProbe (IN BCACHE_DEVICE *Device, OUT BCACHE_MEMBER *Member);

#endif
