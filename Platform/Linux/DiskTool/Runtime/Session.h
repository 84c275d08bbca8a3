/** @file
  Runs a job on real devices: finds them, makes sure that nothing else uses them, plans, and writes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SESSION_H_
#define SESSION_H_

#include "Convert/Job.h"
#include "System/Target.h"

/// Starts zeroed. Failures leave a refusal.
typedef struct {
  JOB_KIND Kind;
  UINT32 Flags;
  UINT32 BlockSize;          ///< For a new volume; 0 for the drives' own.
  CONST UINT8 *ExpectedGuid; ///< Of the GPT; or NULL.
  TARGET Backing;
  TARGET CacheStorage;
  TARGET *Cache; ///< CacheStorage or NULL.
  //
  // Results.
  //
  UINTN StepCount;
  BOOLEAN Wrote;
  UINT8 DiskGuid[GUID_SIZE]; ///< Zero without a GPT.
} SESSION;

/** Makes the checks that concern where the devices lie. Comes first. **/
BOOLEAN
SessionPrepare (IN OUT SESSION *Session);

/** Refuses devices that are in use. The running system's disk is excused where the job is for the next boot. **/
BOOLEAN
SessionCheckIdle (IN CONST SESSION *Session, IN BOOLEAN AtNextBoot);

/** Plans the job without taking the devices, and prints the plan to Stream unless that is NULL. **/
BOOLEAN
SessionPreview (IN OUT SESSION *Session, IN FILE *Stream OPTIONAL);

/** Takes the devices, plans the job, and carries it out. **/
BOOLEAN
SessionRun (IN OUT SESSION *Session);

#endif
