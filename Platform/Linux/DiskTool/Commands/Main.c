/** @file
  tiercache-disk: the one tool that reads and writes on-disk structures, on the host and in the initramfs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Base.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "Commands/Commands.h"
#include "Common/Progress.h"
#include "Common/Refusal.h"

typedef struct {
  const char *Name;
  int (*Run) (int Count, char **Arguments);
  const char *Usage;
} COMMAND;

#define LIST_COMMAND(Name, Function, Usage) { Name, Function, Usage },
STATIC const COMMAND mCommands[] = { EACH_COMMAND (LIST_COMMAND) };
STATIC const COMMAND *mRunning;

int
ShowUsage (void)
{
  for (UINTN Index = 0; Index < ARRAY_SIZE (mCommands); Index++) {
    if ((mRunning == NULL) || (mRunning == &mCommands[Index])) {
      (void)fprintf (stderr, "usage: tiercache-disk %s %s\n", mCommands[Index].Name, mCommands[Index].Usage);
    }
  }

  return EXIT_USAGE;
}

void
Complain (const char *Format, ...)
{
  char Line[2048];
  va_list Values;

  va_start (Values, Format);
  (void)vsnprintf (Line, sizeof (Line), Format, Values);
  va_end (Values);
  (void)fflush (stdout);
  BreakProgress ();
  (void)fprintf (stderr, "tiercache: %s\n", Line);
}

int
ShowRefusal (int Code)
{
  Complain ("%s", RefusalText ());
  return Code;
}

STATIC VOID
ReportFatal (VOID)
{
  ShowRefusal (EXIT_REFUSED);
}

int
main (int Count, char **Arguments)
{
  int Code;

  RefusalOnFatal (ReportFatal);
  for (UINTN Index = 0; (Count > 1) && (Index < ARRAY_SIZE (mCommands)); Index++) {
    if (strcmp (Arguments[1], mCommands[Index].Name) == 0) {
      mRunning = &mCommands[Index];
      Code = mRunning->Run (Count - 1, Arguments + 1);
      return ((fflush (stdout) != 0) && (Code == 0)) ? EXIT_REFUSED : Code;
    }
  }

  return ShowUsage ();
}
