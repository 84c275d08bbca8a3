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
#include <limits.h>
#include <stdio.h>

#define PLAN_TEXT_SIZE  (3 * PATH_MAX)
#define PLAN_MAX_LINES  20
#define PLAN_MAX_RANGES 32
#define PLAN_ID_SIZE    17

typedef struct PLAN_ITEM PLAN_ITEM;

typedef struct {
  UINTN Step; ///< Its number; 0 for a note.
  CHAR8 Text[PLAN_TEXT_SIZE];
} PLAN_LINE;

/// Bytes that a plan may change, counted from the start of the file or device node.
typedef struct {
  BOOLEAN OnBacking; ///< Otherwise on the fast drive.
  UINT64 Start;
  UINT64 End;
} PLAN_RANGE;

/// What a plan shows the user. It can be kept after the plan is freed.
typedef struct {
  UINTN LineCount;
  UINTN StepCount;
  PLAN_LINE Lines[PLAN_MAX_LINES];
  UINTN RangeCount;
  PLAN_RANGE Ranges[PLAN_MAX_RANGES];
  UINT64 Digest; ///< Of the lines, and of what PlanBind() was given.
} PLAN_OUTLINE;

/// Starts zeroed.
typedef struct {
  BCACHE_DEVICE *Backing; ///< The slow drive, if the plan has one. Set before anything is added.
  PLAN_ITEM *First;
  PLAN_ITEM *Last;
  PLAN_OUTLINE Outline;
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

/** Adds the zeroing of a device from Start to its end, which shows its progress and does not write where it can unmap. **/
VOID
PlanErase (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Start);

/** Adds a barrier, then a call that writes nothing outside [Start, End) of the slow drive. **/
VOID
PlanCall (IN OUT PLAN *Plan, IN PLAN_ACTION Action, IN VOID *Context, IN UINT64 Start, IN UINT64 End);

/** Reads whole blocks of a device that is no window, as the writes planned so far will leave them. Calls do not count. **/
BOOLEAN
PlanReadResult (IN CONST PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, OUT UINT8 *Buffer);

/// Is given a block's offset and what is to be written there. Returns FALSE, with a refusal, to stop.
typedef BOOLEAN (*PLAN_VISITOR) (VOID *Context, UINT64 Offset, CONST UINT8 *Wanted);

/** Visits each block of the slow drive that the plan writes. Calls do not count. **/
BOOLEAN
PlanVisitWrites (IN CONST PLAN *Plan, IN PLAN_VISITOR Visit, IN VOID *Context);

/** Makes the plan's id depend on some facts, such as the identity of a drive. **/
VOID
PlanBind (IN OUT PLAN *Plan, IN CONST VOID *Facts, IN UINTN Size);

/** Spells the plan's id in PLAN_ID_SIZE bytes. Planning the same job on the same drives again gives the same id. **/
VOID
PlanId (IN CONST PLAN_OUTLINE *Outline, OUT CHAR8 *Id);

/** Refuses a plan that does not have the id of the one that was shown. NULL accepts any plan. **/
BOOLEAN
PlanCheckId (IN CONST PLAN_OUTLINE *Outline, IN CONST CHAR8 *Shown OPTIONAL);

/** Prints the steps and notes. **/
VOID
PlanPrint (IN CONST PLAN_OUTLINE *Outline, IN FILE *Stream);

/** Carries the plan out, printing each step as it starts. Blocks that are already right are not written. **/
BOOLEAN
PlanRun (IN CONST PLAN *Plan, IN FILE *Stream);

/** Frees the plan and leaves it empty. **/
VOID
PlanFree (IN OUT PLAN *Plan);

#endif
