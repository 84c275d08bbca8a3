/** @file
  The jobs that turn caching on and off, and their flags.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef JOB_KIND_H_
#define JOB_KIND_H_

#include <Base.h>

// These numbers and flags are stored in requests, and never change.
typedef enum {
  JobCreate = 0,
  JobEnable = 1,
  JobDisable = 2,
  JobAttach = 3,
  JobMend = 4,   ///< Never stored.
  JobDetach = 5, ///< Never stored, and only for a running volume.
  JobKindCount
} JOB_KIND;

#define JOB_WIPE_CACHE          0x01U
#define JOB_WIPE_BACKING        0x02U
#define JOB_BREAK_OTHER_SYSTEMS 0x04U
#define JOB_DISCARD_DIRTY       0x08U
#define JOB_TRUST_CACHE         0x10U
#define JOB_FORGET_VOLUME       0x20U

/** Returns the name of a job's command. **/
CONST CHAR8 *
JobName (IN JOB_KIND Kind);

#endif
