/** @file
  Proves, for every job, that what it overwrites on the slow drive is ours or blank.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CLAIMS_H_
#define CLAIMS_H_

#include "Convert/Job.h"

/** Refuses a finished plan that would change a block which is neither blank, nor a superblock, nor part of the table. **/
BOOLEAN
ClaimsCheckPlan (IN JOB *Job);

#endif
