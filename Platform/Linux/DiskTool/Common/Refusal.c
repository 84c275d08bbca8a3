/** @file
  Why a job cannot go on.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Refusal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

STATIC CHAR8 mRefusal[2048];

VOID
RefusalSet (IN CONST CHAR8 *Format, ...)
{
  CHAR8 Text[sizeof (mRefusal)]; // An argument may be the previous refusal.
  va_list Arguments;

  va_start (Arguments, Format);
  vsnprintf (Text, sizeof (Text), Format, Arguments);
  va_end (Arguments);
  memcpy (mRefusal, Text, strlen (Text) + 1);
}

CONST CHAR8 *
RefusalText (VOID)
{
  return mRefusal;
}
