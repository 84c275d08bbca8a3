/** @file
  Why a job cannot go on.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Refusal.h"
#include "Common/Letters.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

STATIC CHAR8 mRefusal[REFUSAL_SIZE];
STATIC VOID (*mReportFatal) (VOID);

VOID
RefusalSet (IN CONST CHAR8 *Format, ...)
{
  CHAR8 Text[sizeof (mRefusal)]; // An argument may be the previous refusal.
  va_list Arguments;

  va_start (Arguments, Format);
  vsnprintf (Text, sizeof (Text), Format, Arguments);
  va_end (Arguments);

  // A path may hold a terminal's control codes.
  LettersMakePlain (Text, TRUE);
  memcpy (mRefusal, Text, strlen (Text) + 1);
}

CONST CHAR8 *
RefusalText (VOID)
{
  return mRefusal;
}

VOID
RefusalOnFatal (IN VOID (*Report) (VOID))
{
  mReportFatal = Report;
}

VOID
RefusalFatal (IN CONST CHAR8 *Text)
{
  RefusalSet ("%s", Text);
  if (mReportFatal != NULL) {
    mReportFatal ();
  }

  exit (EXIT_FAILURE);
}
