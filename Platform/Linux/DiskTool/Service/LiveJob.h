/** @file
  Detaches and attaches the cache of a volume that stays in use. Docs/Conversion.md has the order of writes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_LIVE_JOB_H_
#define SERVICE_LIVE_JOB_H_

#include "Runtime/Session.h"

/** Tells whether a prepared session's job is to be done under a volume that goes on running. **/
BOOLEAN
LiveJobApplies (IN CONST SESSION *Session);

/**
  Plans a prepared session's detach or attach and, unless this is a dry run, carries it out. Leaves a refusal.

  A detach erases the cache that it takes away, or the session's if none is attached, unless another volume needs it.
  The caller holds StateLockJob(), or only shows the plan.
**/
BOOLEAN
LiveJobRun (IN OUT SESSION *Session, IN BOOLEAN DryRun);

#endif
