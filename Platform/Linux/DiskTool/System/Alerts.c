/** @file
  Tells the owner of trouble with a drive.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Alerts.h"
#include "System/Kept.h"
#include "System/State.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_ALERT_SIZE 2048

/// pam_motd shows this at a login. A unit in each desktop session watches it.
#define LOGIN_FOLDER  "/run/motd.d"
#define LOGIN_MESSAGE LOGIN_FOLDER "/tiercache-alerts"

STATIC WORD
AlertName (IN CONST CHAR8 *Uuid, IN CONST CHAR8 *Topic)
{
  WORD Name;

  snprintf (Name.Text, sizeof (Name.Text), "%.64s.%.64s", KeptName (Uuid).Text, Topic);
  return Name;
}

STATIC VOID
ShowAtLogin (VOID)
{
  glob_t Alerts = SystemList (StatePath (StateAlert, "*"));
  CHAR8 *Message = NULL;
  size_t Size = 0;
  FILE *Stream = (Alerts.gl_pathc > 0) ? open_memstream (&Message, &Size) : NULL;

  if (Stream == NULL) {
    SystemRemove (SystemPath (LOGIN_MESSAGE));
  } else {
    for (UINTN Index = 0; Index < Alerts.gl_pathc; Index++) {
      CHAR8 *Text = SystemReadText (StatePath (StateAlert, PathPart (Alerts.gl_pathv[Index], 0).Text));

      (void)fprintf (Stream, "TierCache: %s", Text);
      free (Text);
    }

    (void)fputs ("`sudo tiercache status` has the details.\n", Stream);
    (void)fclose (Stream);
    mkdir (SystemPath (LOGIN_FOLDER).Text, 0755);
    SystemReplace (SystemPath (LOGIN_MESSAGE), Message, Size);
  }

  free (Message);
  globfree (&Alerts);
}

VOID
AlertRaise (IN CONST CHAR8 *Uuid, IN CONST CHAR8 *Topic, IN CONST CHAR8 *Format, ...)
{
  WORD Name = AlertName (Uuid, Topic);
  CHAR8 Earlier[MAX_ALERT_SIZE] = "";
  CHAR8 Text[MAX_ALERT_SIZE - 1];
  va_list Arguments;

  va_start (Arguments, Format);
  vsnprintf (Text, sizeof (Text), Format, Arguments);
  va_end (Arguments);

  SystemReadBytes (StatePath (StateAlerted, Name.Text), Earlier, sizeof (Earlier) - 1);
  if (strncmp (Earlier, Text, strlen (Text)) == 0) {
    return;
  }

  printf ("TierCache: %s\n", Text);
  fflush (stdout);
  StateWrite (StateAlerted, Name.Text, Text);
  StateWrite (StateAlert, Name.Text, Text);
  ShowAtLogin ();

  // Last, because a failing disk can make it wait.
  KeptWrite (KEPT_ALERTS, Name.Text, Text, strlen (Text));
}

VOID
AlertClear (IN CONST CHAR8 *Uuid, IN CONST CHAR8 *Topics)
{
  WORD Names = AlertName (Uuid, Topics);

  SystemRemove (StatePath (StateAlerted, Names.Text));
  if (SystemRemove (StatePath (StateAlert, Names.Text))) {
    ShowAtLogin ();
    KeptRemove (KEPT_ALERTS, Names.Text);
  }
}

VOID
AlertsRestore (VOID)
{
  glob_t Alerts = SystemList (KeptPath (KEPT_ALERTS, "*"));
  BOOLEAN Any = FALSE;

  for (UINTN Index = 0; Index < Alerts.gl_pathc; Index++) {
    WORD Name = PathPart (Alerts.gl_pathv[Index], 0);
    CHAR8 *Text = SystemReadText (KeptPath (KEPT_ALERTS, Name.Text));

    if (!StateHas (StateAlert, Name.Text)) {
      StateWrite (StateAlert, Name.Text, Text);
      Any = TRUE;
    }

    free (Text);
  }

  globfree (&Alerts);
  if (Any) {
    ShowAtLogin ();
  }
}

VOID
AlertsDismiss (VOID)
{
  SystemRemove (StatePath (StateAlert, "*"));
  ShowAtLogin ();
  KeptRemove (KEPT_ALERTS, "*");
  KeptRemove (KEPT_GIVEN_UP, "*");
}
