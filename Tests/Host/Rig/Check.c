/** @file
  Reports a failed check.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Check.h"

#include <stdio.h>
#include <stdlib.h>

CHAR8 gContext[128];

VOID
Fail (CONST CHAR8 *File, int Line, CONST CHAR8 *Text, UINT64 Actual, UINT64 Expected)
{
  fprintf (stderr, "%s:%d: check failed: %s", File, Line, Text);
  if (Actual != Expected) {
    fprintf (stderr, " (%llu, not %llu)", Actual, Expected);
  }
  fprintf (stderr, " %s\n", gContext);
  abort ();
}
