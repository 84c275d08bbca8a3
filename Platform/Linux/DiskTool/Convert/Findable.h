/** @file
  Checks, before anything is written, that Linux and firmware will find the volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef FINDABLE_H_
#define FINDABLE_H_

#include "Convert/Job.h"

/** Refuses a finished plan after which udev or the driver would take the slow drive for something else. **/
BOOLEAN
FindableCheckPlan (IN JOB *Job);

#endif
