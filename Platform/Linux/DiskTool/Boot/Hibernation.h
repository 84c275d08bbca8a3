/** @file
  The image of a hibernated system that this boot is set up to resume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_HIBERNATION_H_
#define BOOT_HIBERNATION_H_

#include <Base.h>

/** Leaves a refusal if there is one. One on a device that is still locked or inactive is not seen. **/
BOOLEAN HibernationCheckNone (VOID);

/** Makes it plain swap space again, so that no later boot resumes it. Leaves a refusal if that fails. **/
BOOLEAN HibernationDiscard (VOID);

#endif
