/** @file
  What wakes the service.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Events.h"
#include "Common/Refusal.h"
#include "Runtime/Guard.h"

#include <Library/DebugLib.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
  SourceFiles,
  SourceChildren,
  SourceCaller
};

#define MAX_SOURCES 16

STATIC struct pollfd mSources[MAX_SOURCES];
STATIC UINTN mCount = SourceCaller;

BOOLEAN
EventsOpen (VOID)
{
  sigset_t Signals;

  sigemptyset (&Signals);
  sigaddset (&Signals, SIGCHLD);
  sigprocmask (SIG_BLOCK, &Signals, NULL);
  mSources[SourceChildren].fd = signalfd (-1, &Signals, SFD_NONBLOCK | SFD_CLOEXEC);
  mSources[SourceFiles].fd = inotify_init1 (IN_NONBLOCK | IN_CLOEXEC);
  for (UINTN Index = 0; Index < SourceCaller; Index++) {
    mSources[Index].events = POLLIN;
    if (mSources[Index].fd < 0) {
      return REFUSE ("The service cannot wait for events: %s.", strerror (errno));
    }
  }

  return (inotify_add_watch (mSources[SourceFiles].fd, SystemPath ("/dev").Text, IN_CREATE | IN_DELETE) >= 0) ||
         REFUSE ("The service cannot watch /dev: %s.", strerror (errno));
}

VOID
EventsWakeOn (IN int Descriptor)
{
  ASSERT (mCount < MAX_SOURCES);
  mSources[mCount++] = (struct pollfd){ .fd = Descriptor, .events = POLLIN };
}

VOID
EventsWatchSettings (IN LIVE_BACKINGS List)
{
  STATIC CONST CHAR8 *CONST Attributes[] = { "attach", "cache_mode", "label", SETTING_CUTOFF };

  FOR_EACH_BACKING (Live, List) {
    for (UINTN Index = 0; Index < ARRAY_SIZE (Attributes); Index++) {
      PATH Path = SystemPath (BLOCK_FOLDER "%s/bcache/%s", Live->Name.Text, Attributes[Index]);
      BOOLEAN Steered = (strcmp (Attributes[Index], SETTING_CUTOFF) == 0) && GuardAllowsBypass (Live);

      // Where steering writes the cutoff, any value is safe. Removing the watch would raise an event itself.
      inotify_add_watch (mSources[SourceFiles].fd, Path.Text, Steered ? IN_DELETE_SELF : IN_CLOSE_WRITE);
    }
  }
}

BOOLEAN
EventsDrain (IN int Descriptor)
{
  UINT8 Buffer[SIZE_4KB];
  BOOLEAN Any = FALSE;

  while (read (Descriptor, Buffer, sizeof (Buffer)) > 0) {
    Any = TRUE;
  }

  return Any;
}

BOOLEAN
EventsWait (IN INT64 Deadline)
{
  INT64 Left = Deadline - SystemMilliseconds ();
  BOOLEAN Happened = FALSE;

  if (poll (mSources, mCount, (int)MAX (Left, 0)) > 0) {
    Happened = EventsDrain (mSources[SourceFiles].fd);
    Happened = EventsDrain (mSources[SourceChildren].fd) || Happened;
  }

  return Happened;
}
