/** @file
  What the service remembers of one running volume from look to look, and the child that does long work on it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_PATIENT_H_
#define SERVICE_PATIENT_H_

#include "System/Condition.h"
#include "System/Settings.h"

#include <sys/types.h>

typedef struct {
  WORD Member;
  INT64 AskedAt;
  UINT64 Traffic; ///< Bytes moved, as of the last look.
  CONDITION Condition;
} DRIVE_WATCH;

typedef struct {
  LIVE_BACKING Live;
  DRIVE_WATCH Fast;
  DRIVE_WATCH Slow;
  UINT64 SlowErrors;
  UINT64 ExtentsWrittenBack;
  INT64 ResumeAt; ///< Write-back rests until then; or 0.
  pid_t Worker;   ///< Or 0.
  INT64 RetryAt;  ///< The last work failed, and none starts before this.
} PATIENT;

/// Runs in a child that holds StateLockJob(). Leaves a refusal.
typedef BOOLEAN (*TREATMENT) (CONST PATIENT *Patient);

/** Starts long work, unless some is under way or has just failed. The service must not hold StateLock(). **/
VOID
PatientTreat (IN OUT PATIENT *Patient, IN TREATMENT Treatment);

/** Takes note of work that has ended. **/
VOID
PatientCollect (IN OUT PATIENT *Patient);

#endif
