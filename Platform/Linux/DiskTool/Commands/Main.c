/** @file
  tiercache-disk: the one tool that reads and writes on-disk structures, on the host and in the initramfs.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Base.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "Commands/Commands.h"
#include "Common/Letters.h"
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

STATIC VOID
PrintUsage (IN FILE *Stream)
{
  for (UINTN Index = 0; Index < ARRAY_SIZE (mCommands); Index++) {
    if ((mRunning == NULL) || (mRunning == &mCommands[Index])) {
      (void)fprintf (Stream, "usage: tiercache-disk %s %s\n", mCommands[Index].Name, mCommands[Index].Usage);
    }
  }
}

int
ShowUsage (void)
{
  PrintUsage (stderr);
  return EXIT_USAGE;
}

void
Complain (const char *Format, ...)
{
  char Line[REFUSAL_SIZE];
  va_list Values;

  va_start (Values, Format);
  (void)vsnprintf (Line, sizeof (Line), Format, Values);
  va_end (Values);
  LettersMakePlain (Line, TRUE);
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

/** A disk that is opened later would get the number of a closed stream, and with it our messages. **/
STATIC BOOLEAN
FillClosedStreams (VOID)
{
  for (int Stream = STDIN_FILENO; Stream <= STDERR_FILENO; Stream++) {
    // An initramfs may have no /dev yet.
    if ((fcntl (Stream, F_GETFD) < 0) && (open ("/dev/null", O_RDWR) != Stream) && (open ("/", O_RDONLY) != Stream)) {
      return FALSE;
    }
  }

  return TRUE;
}

STATIC BOOLEAN
AsksForHelp (IN int Count, IN char **Arguments)
{
  return (Count == 2) && ((strcmp (Arguments[1], "--help") == 0) || (strcmp (Arguments[1], "-h") == 0));
}

STATIC int
Dispatch (IN int Count, IN char **Arguments)
{
  for (UINTN Index = 0; (Count > 1) && (Index < ARRAY_SIZE (mCommands)); Index++) {
    if (strcmp (Arguments[1], mCommands[Index].Name) == 0) {
      mRunning = &mCommands[Index];
    }
  }

  if (AsksForHelp (Count, Arguments) || ((mRunning != NULL) && AsksForHelp (Count - 1, Arguments + 1))) {
    PrintUsage (stdout);
    return 0;
  }

  return (mRunning != NULL) ? mRunning->Run (Count - 1, Arguments + 1) : ShowUsage ();
}

int
main (int Count, char **Arguments)
{
  int Code;

  if (!FillClosedStreams ()) {
    return EXIT_REFUSED;
  }

  // A reader that goes away, such as a pager, must not cut off a job or an export.
  (void)signal (SIGPIPE, SIG_IGN);
  RefusalOnFatal (ReportFatal);
  Code = Dispatch (Count, Arguments);
  if ((fflush (stdout) != 0) && (Code == 0)) {
    Complain ("standard output: %s", strerror (errno));
    return EXIT_REFUSED;
  }

  return Code;
}
