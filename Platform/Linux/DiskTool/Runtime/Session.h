/** @file
  Runs a job on real devices: finds them, makes sure that nothing else uses them, plans, and writes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SESSION_H_
#define SESSION_H_

#include "Common/Refusal.h"
#include "Convert/Job.h"
#include "System/TargetPlace.h"

/// Starts zeroed. Failures leave a refusal.
typedef struct {
  JOB_KIND Kind;
  UINT32 Flags;
  BOOLEAN AtNextBoot;        ///< The job is only previewed now.
  BOOLEAN Unattended;        ///< The service runs the job, so nobody has agreed to give up anything in doubt.
  CONST CHAR8 *ShownPlanId;  ///< Of the only plan that may run; or NULL.
  FILE *Log;                 ///< Gets each step as it starts. NULL for standard output.
  CONST UINT8 *ExpectedGuid; ///< Of the GPT; or NULL.
  TARGET Backing;
  TARGET CacheStorage;
  TARGET *Cache; ///< CacheStorage or NULL.
  //
  // Results.
  //
  PLAN_OUTLINE Outline; ///< Of the latest plan.
  BOOLEAN Wrote;
  CHAR8 Warning[REFUSAL_SIZE]; ///< What the user has yet to do after a job; or empty.
  UINT8 DiskGuid[GUID_SIZE];   ///< Zero without a GPT.
} SESSION;

/** Makes the checks that concern where the devices lie. Comes first. **/
BOOLEAN
SessionPrepare (IN OUT SESSION *Session);

/** Refuses devices that are in use. The running system's disk is excused where the job is for the next boot. **/
BOOLEAN
SessionCheckIdle (IN CONST SESSION *Session);

/** Plans the job without taking the devices. **/
BOOLEAN
SessionPreview (IN OUT SESSION *Session);

/** Takes the devices, plans the job, and carries it out. The caller must not hold StateLock(). **/
BOOLEAN
SessionRun (IN OUT SESSION *Session);

#endif
