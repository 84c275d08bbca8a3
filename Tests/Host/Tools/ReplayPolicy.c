/** @file
  Feeds the steering policy with samples, one a line, and answers each with its choice.

  usage: replay-policy CACHE_SECTORS

  A sample has the milliseconds; requests, sectors and milliseconds of the fast drive's reads, its writes, the slow
  drive's reads and its writes; and the fast drive's requests in flight.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Policy.h"

#include <stdio.h>
#include <stdlib.h>

STATIC POLICY_FLOW
ParseFlow (IN OUT CHAR8 **Next)
{
  POLICY_FLOW Flow;

  Flow.Requests = strtoull (*Next, Next, 10);
  Flow.Sectors = strtoull (*Next, Next, 10);
  Flow.Milliseconds = strtoull (*Next, Next, 10);
  return Flow;
}

int
main (int Count, char **Arguments)
{
  STATIC CONST CHAR8 *CONST Names[] = {
    [PolicyAdmit] = "admit", [PolicyPassForWrites] = "writes", [PolicyPassForReads] = "reads"
  };
  BOOLEAN Started = FALSE;
  CHAR8 Line[512];
  POLICY Policy;

  while ((Count == 2) && (fgets (Line, sizeof (Line), stdin) != NULL)) {
    CHAR8 *Next = Line;
    POLICY_COUNTERS Totals;

    Totals.Milliseconds = strtoull (Next, &Next, 10);
    Totals.FastRead = ParseFlow (&Next);
    Totals.FastWrite = ParseFlow (&Next);
    Totals.SlowRead = ParseFlow (&Next);
    Totals.SlowWrite = ParseFlow (&Next);
    if (Started) {
      PolicyStep (&Policy, &Totals, strtoull (Next, NULL, 10) != 0);
    } else {
      PolicyStart (&Policy, strtoull (Arguments[1], NULL, 10), &Totals);
      Started = TRUE;
    }

    puts (Names[Policy.Choice]);
    fflush (stdout);
  }

  return Started ? 0 : 2;
}
