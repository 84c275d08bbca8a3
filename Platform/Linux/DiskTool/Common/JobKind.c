/** @file
  The names of the jobs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/JobKind.h"

CONST CHAR8 *
JobName (IN JOB_KIND Kind)
{
  STATIC CONST CHAR8 *CONST Names[JobKindCount] = {
    [JobCreate] = "create", [JobEnable] = "enable", [JobDisable] = "disable",
    [JobAttach] = "attach", [JobMend] = "mend",     [JobDetach] = "detach",
  };

  return Names[Kind];
}
