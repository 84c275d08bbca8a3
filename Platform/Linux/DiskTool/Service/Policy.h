/** @file
  Decides whether writes and promotions enter the cache or pass it by.

  The decision is a pure function of the two drives' counters. It knows no rate and no latency: it compares the drives
  with each other, and amounts with the cache's size. Docs/Linux.md has the rules in words.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_POLICY_H_
#define SERVICE_POLICY_H_

#include <Base.h>

/// Completed requests in one direction. Milliseconds is the sum of their latencies.
typedef struct {
  UINT64 Requests;
  UINT64 Sectors;
  UINT64 Milliseconds;
} POLICY_FLOW;

/// The kernel's running totals, or what was added to them over some time.
typedef struct {
  UINT64 Milliseconds;
  POLICY_FLOW FastRead;
  POLICY_FLOW FastWrite;
  POLICY_FLOW SlowRead;
  POLICY_FLOW SlowWrite;
} POLICY_COUNTERS;

typedef enum {
  PolicyAdmit,
  PolicyPassForWrites, ///< The fast drive was holding up programs' writes.
  PolicyPassForReads   ///< Promotions were taking the fast drive's time from hits.
} POLICY_CHOICE;

typedef struct {
  POLICY_CHOICE Choice;
  BOOLEAN Busy; ///< A drive had real work between the last two samples.
  //
  // The rest is the policy's own.
  //
  UINT64 CacheSectors;
  POLICY_COUNTERS Last;
  POLICY_COUNTERS Window; ///< Since the last judgement.
  POLICY_COUNTERS Spell;  ///< Since the last choice, or since the fast drive last rested from writing.
  double Pace;            ///< Sectors a millisecond that the fast drive wrote under pressure.
  double Pause;           ///< The share of the cache that it could have written since the load became light.
  double Allowance;       ///< The share of the cache that may be promoted under pressure, in one round.
  double HitShare;        ///< Before the last round of promotions; negative if unknown.
  BOOLEAN Futile;         ///< That round brought no more hits.
} POLICY;

/** Starts by admitting. **/
VOID
PolicyStart (OUT POLICY *Policy, IN UINT64 CacheSectors, IN CONST POLICY_COUNTERS *Totals);

/** Takes the next sample. FastIsWorking tells whether the fast drive has a request under way. **/
VOID
PolicyStep (IN OUT POLICY *Policy, IN CONST POLICY_COUNTERS *Totals, IN BOOLEAN FastIsWorking);

#endif
