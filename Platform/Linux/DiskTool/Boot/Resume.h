/** @file
  Carries out the request that `tiercache enable`, `disable` or `attach` left in a firmware variable.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_RESUME_H_
#define BOOT_RESUME_H_

#include <Base.h>

/**
  Runs the stored request, if there is one, and prints the outcome. No member may be registered yet.
  Every state in which a job can stop boots, so the boot goes on whatever becomes of it.
**/
VOID ResumeRequest (VOID);

#endif
