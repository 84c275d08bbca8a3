/** @file
  add-ranges START END...: prints the driver's list of slow ranges after those reads, as JSON.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "../../../TierCachePkg/TierCacheDxe/SlowRanges.h"

#include <stdio.h>
#include <stdlib.h>

int
main (int Count, char **Arguments)
{
  STATIC SLOW_RANGES List;

  for (int Index = 1; Index + 1 < Count; Index += 2) {
    AddSlowRange (&List, strtoull (Arguments[Index], NULL, 10), strtoull (Arguments[Index + 1], NULL, 10));
  }

  printf ("[%d, [", List.Dropped);
  for (UINTN Index = 0; Index < List.Count; Index++) {
    CONST HAND_OFF_RANGE *Range = &List.Ranges[Index];

    printf ("%s[%llu, %llu]", (Index == 0) ? "" : ", ", Range->Offset, Range->Offset + Range->Length);
  }

  printf ("]]\n");
  return 0;
}
