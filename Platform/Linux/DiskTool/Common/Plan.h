/** @file
  The writes of a job, in order, decided in full before the first of them.

  What a dry run prints is therefore what a real run does, and a refusal changes nothing.
  Writes between two barriers may reach the medium in any order, and in part. Only a
  single block is taken to be written whole or not at all.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef PLAN_H_
#define PLAN_H_

#include <Library/BcacheLib.h>
#include <stdio.h>

typedef struct PLAN_ITEM PLAN_ITEM;

/// Starts zeroed.
typedef struct {
  PLAN_ITEM *First;
  PLAN_ITEM *Last;
  UINTN StepCount;
} PLAN;

/// Work that flushes its own writes, and leaves a refusal when it fails.
typedef BOOLEAN (*PLAN_ACTION) (VOID *Context);

/** Adds a barrier, and starts a numbered step. **/
VOID
PlanStep (IN OUT PLAN *Plan, IN CONST CHAR8 *Format, ...) __attribute__ ((format (printf, 2, 3)));

/** Adds a line that is shown with the steps and does nothing. **/
VOID
PlanNote (IN OUT PLAN *Plan, IN CONST CHAR8 *Format, ...) __attribute__ ((format (printf, 2, 3)));

/** Adds a barrier: all earlier writes are durable, and read back, before any later one. **/
VOID
PlanBarrier (IN OUT PLAN *Plan);

/** Adds a write of whole blocks. The data is copied. Writes between two barriers must not overlap. **/
VOID
PlanWrite (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Data);

/** Adds the zeroing of [Start, End), which may be empty. **/
VOID
PlanZero (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Start, IN UINT64 End);

/** Adds a barrier, then a call. **/
VOID
PlanCall (IN OUT PLAN *Plan, IN PLAN_ACTION Action, IN VOID *Context);

/** Prints the steps and notes. **/
VOID
PlanPrint (IN CONST PLAN *Plan, IN FILE *Stream);

/** Carries the plan out, printing each step as it starts. Blocks that are already right are not written. **/
BOOLEAN
PlanRun (IN CONST PLAN *Plan, IN FILE *Stream);

/** Frees the plan and leaves it empty. **/
VOID
PlanFree (IN OUT PLAN *Plan);

#endif
