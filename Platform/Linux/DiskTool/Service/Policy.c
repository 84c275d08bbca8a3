/** @file
  Decides whether writes and promotions enter the cache or pass it by.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Policy.h"

//
// Amounts of data, as shares of the cache.
//
#define WINDOW          (1.0 / 512) ///< One judgement needs this much, so a shorter burst is always admitted.
#define LEAST_ALLOWANCE (1.0 / 64)
#define MOST_ALLOWANCE  (1.0 / 4)
#define PAUSE_OF_WRITES (1.0 / 64) ///< A load has ended once it has been light for as long as writing this would take.
#define PAUSE_OF_READS  (1.0 / 32)
#define HIT_SAMPLE      (1.0 / 4) ///< This passes by before the hits are compared with those before the last promotions.
#define RETRY_WRITES    1.0       ///< This passes by before the fast drive is tried again.
#define RETRY_READS     4.0

//
// Mean numbers of requests under way.
//
#define BUSY_DEPTH     0.1
#define PRESSURE_DEPTH 0.75

/// How much longer than the slow drive the fast one may take over a write.
#define LATENCY_MARGIN 1.125

/// The share of a load from which writes, or hits, are worth protecting. They count until they fall below a third of it.
#define NOTABLE_SHARE 0.25
#define FADED_SHARE   (NOTABLE_SHARE / 3)

/// A load is light if it needs less than this share of the fast drive's pace.
#define LIGHT_SHARE 0.5

STATIC CONST POLICY_COUNTERS mNothing;

STATIC double
Ratio (IN UINT64 Part, IN UINT64 Whole)
{
  return (Whole == 0) ? 0 : (double)Part / (double)Whole;
}

STATIC POLICY_FLOW
FlowSince (IN POLICY_FLOW Now, IN POLICY_FLOW Then)
{
  // The totals start again when a drive comes back. Linux prints only 32 bits of the time.
  if ((Now.Requests < Then.Requests) || (Now.Sectors < Then.Sectors)) {
    return mNothing.FastRead;
  }

  return (POLICY_FLOW){ Now.Requests - Then.Requests,
                        Now.Sectors - Then.Sectors,
                        (UINT32)(Now.Milliseconds - Then.Milliseconds) };
}

STATIC VOID
AddFlow (IN OUT POLICY_FLOW *Sum, IN POLICY_FLOW More)
{
  Sum->Requests += More.Requests;
  Sum->Sectors += More.Sectors;
  Sum->Milliseconds += More.Milliseconds;
}

STATIC VOID
Add (IN OUT POLICY_COUNTERS *Sum, IN CONST POLICY_COUNTERS *More)
{
  Sum->Milliseconds += More->Milliseconds;
  AddFlow (&Sum->FastRead, More->FastRead);
  AddFlow (&Sum->FastWrite, More->FastWrite);
  AddFlow (&Sum->SlowRead, More->SlowRead);
  AddFlow (&Sum->SlowWrite, More->SlowWrite);
}

STATIC double
Latency (IN POLICY_FLOW Flow)
{
  return Ratio (Flow.Milliseconds, Flow.Requests);
}

STATIC double
WriteDepth (IN CONST POLICY_COUNTERS *Span)
{
  return Ratio (Span->FastWrite.Milliseconds, Span->Milliseconds);
}

STATIC double
WritePace (IN CONST POLICY_COUNTERS *Span)
{
  return Ratio (Span->FastWrite.Sectors, Span->Milliseconds);
}

STATIC double
HitShare (IN CONST POLICY_COUNTERS *Span)
{
  return Ratio (Span->FastRead.Sectors, Span->FastRead.Sectors + Span->SlowRead.Sectors);
}

/** Every write and every miss reaches the slow drive, so this is all that could have entered the cache. **/
STATIC UINT64
Demand (IN CONST POLICY_COUNTERS *Span)
{
  return Span->SlowRead.Sectors + Span->SlowWrite.Sectors;
}

STATIC double
WriteShare (IN CONST POLICY_COUNTERS *Span)
{
  return Ratio (Span->SlowWrite.Sectors, Demand (Span));
}

/** An admitted write goes to both drives at once, and ends with the later one. **/
STATIC BOOLEAN
HoldsUpWrites (IN CONST POLICY_COUNTERS *Span)
{
  return (WriteShare (Span) >= NOTABLE_SHARE) &&
         (Latency (Span->FastWrite) > LATENCY_MARGIN * Latency (Span->SlowWrite));
}

STATIC double
Caches (IN CONST POLICY *Policy, IN UINT64 Sectors)
{
  return Ratio (Sectors, Policy->CacheSectors);
}

STATIC VOID
Choose (IN OUT POLICY *Policy, IN POLICY_CHOICE Choice)
{
  Policy->Choice = Choice;
  Policy->Pace = MAX (WritePace (&Policy->Spell), WritePace (&Policy->Window));
  Policy->Spell = mNothing;
  Policy->Pause = 0;
  Policy->Futile = FALSE;
}

STATIC VOID
ForgetLoad (IN OUT POLICY *Policy)
{
  Choose (Policy, PolicyAdmit);
  Policy->Allowance = LEAST_ALLOWANCE;
  Policy->HitShare = -1;
}

/** Returns whether the window has been used up. **/
STATIC BOOLEAN
JudgeAdmitting (IN OUT POLICY *Policy, IN BOOLEAN FastIsWorking)
{
  CONST POLICY_COUNTERS *Window = &Policy->Window;
  POLICY_COUNTERS *Spell = &Policy->Spell;
  BOOLEAN Pressed = WriteDepth (Window) >= PRESSURE_DEPTH;

  // A request is counted only when it ends.
  if (
    ((Window->FastWrite.Requests == 0) && FastIsWorking) ||
    (Pressed && (Caches (Policy, Window->FastWrite.Sectors) < WINDOW))) {
    return FALSE;
  }

  Add (Spell, Window);
  if (Pressed && HoldsUpWrites (Window)) {
    Choose (Policy, PolicyPassForWrites);
  } else if (WriteDepth (Window) < BUSY_DEPTH) {
    *Spell = mNothing;
  } else if (Caches (Policy, Spell->FastWrite.Sectors) >= Policy->Allowance) {
    // Nobody waits for a promotion, so those of a cold cache do no harm however long their queue is.
    Choose (
      Policy,
      ((WriteDepth (Spell) >= PRESSURE_DEPTH) && (HitShare (Spell) >= NOTABLE_SHARE)) ? PolicyPassForReads
                                                                                      : PolicyAdmit);
  }

  return TRUE;
}

/**
  Promoting a share of the cache raises the hits by at least that share if the working set fits, and not at all once a
  larger one has filled the cache. While promotions pay, each round may make twice as many. Otherwise rounds are rare.
**/
STATIC VOID
ReviewPromotions (IN OUT POLICY *Policy)
{
  double Hits = HitShare (&Policy->Spell);

  if (Caches (Policy, Demand (&Policy->Spell)) < (Policy->Futile ? RETRY_READS : HIT_SAMPLE)) {
    return;
  }

  if (!Policy->Futile && (Policy->HitShare >= 0)) {
    Policy->Futile = Hits - Policy->HitShare < Policy->Allowance / 2;
    if (Policy->Futile) {
      Policy->Allowance = LEAST_ALLOWANCE;
      return;
    }

    Policy->Allowance = MIN (2 * Policy->Allowance, MOST_ALLOWANCE);
  }

  Policy->HitShare = Hits;
  Choose (Policy, PolicyAdmit);
}

/** Returns whether the window has been used up. **/
STATIC BOOLEAN
JudgePassing (IN OUT POLICY *Policy)
{
  CONST POLICY_COUNTERS *Window = &Policy->Window;
  BOOLEAN ForWrites = Policy->Choice == PolicyPassForWrites;
  double Capacity = Policy->Pace * Ratio (Window->Milliseconds, Policy->CacheSectors);
  double Excess = Caches (Policy, Demand (Window)) / LIGHT_SHARE - Capacity;
  BOOLEAN Ended;

  if (Capacity < 2 * WINDOW) {
    return FALSE;
  }

  Add (&Policy->Spell, Window);
  if ((Excess < 0) || (!ForWrites && (HitShare (Window) < FADED_SHARE))) {
    Policy->Pause += Capacity;
  } else {
    // A light load can come in lumps, so one takes back only as much of the pause as it needs itself.
    Policy->Pause = MAX (Policy->Pause - Excess, 0);
  }

  if (ForWrites) {
    // The pace may have been that of a bad moment, so it is measured again now and then.
    Ended = (Policy->Pause >= PAUSE_OF_WRITES) || ((Demand (Window) != 0) && (WriteShare (Window) < FADED_SHARE)) ||
            (Caches (Policy, Demand (&Policy->Spell)) >= RETRY_WRITES);
  } else {
    Ended = Policy->Pause >= PAUSE_OF_READS;
  }

  if (Ended) {
    ForgetLoad (Policy);
  } else if (!ForWrites) {
    ReviewPromotions (Policy);
  }

  return TRUE;
}

VOID
PolicyStart (OUT POLICY *Policy, IN UINT64 CacheSectors, IN CONST POLICY_COUNTERS *Totals)
{
  *Policy = (POLICY){ .CacheSectors = CacheSectors, .Last = *Totals };
  ForgetLoad (Policy);
}

VOID
PolicyStep (IN OUT POLICY *Policy, IN CONST POLICY_COUNTERS *Totals, IN BOOLEAN FastIsWorking)
{
  POLICY_COUNTERS Added = {
    Totals->Milliseconds - Policy->Last.Milliseconds,      FlowSince (Totals->FastRead, Policy->Last.FastRead),
    FlowSince (Totals->FastWrite, Policy->Last.FastWrite), FlowSince (Totals->SlowRead, Policy->Last.SlowRead),
    FlowSince (Totals->SlowWrite, Policy->Last.SlowWrite),
  };
  UINT64 Waited = Added.FastRead.Milliseconds + Added.FastWrite.Milliseconds + Added.SlowRead.Milliseconds +
                  Added.SlowWrite.Milliseconds;

  Policy->Last = *Totals;
  Policy->Busy = Ratio (Waited, Added.Milliseconds) >= BUSY_DEPTH;
  Add (&Policy->Window, &Added);
  if ((Policy->Choice == PolicyAdmit) ? JudgeAdmitting (Policy, FastIsWorking) : JudgePassing (Policy)) {
    Policy->Window = mNothing;
  }
}
