/** @file
  The resident service's loop.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Serve.h"
#include "Runtime/Guard.h"
#include "Runtime/Writeback.h"
#include "Service/Events.h"
#include "Service/Refetch.h"
#include "Service/KernelLog.h"
#include "Service/Luks.h"
#include "Service/Refresh.h"
#include "Service/Steer.h"
#include "Service/Ward.h"
#include "System/Alerts.h"
#include "System/State.h"

#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/// For what raises no event: a SATA or SCSI reset, a drive's health, the last dirty data written back.
#define SURVEY_MILLISECONDS 60000

/// A failing drive can raise thousands of events a second.
#define REST_MILLISECONDS 200

/** Looks at every volume. **/
STATIC VOID
Survey (VOID)
{
  LIVE_BACKINGS List = LiveBackingList ();
  int Lock;

  // Before the guard, so that no change slips in between the two.
  EventsWatchSettings (List);
  free (List.Items);

  Lock = StateLock ();
  GuardAll ();
  List = LiveBackingList ();
  SteerSurvey (List);
  StateUnlock (Lock);

  RefreshSurvey (List);
  RefetchSurvey (List);
  WardRound (List);
  free (List.Items);
}

/** Like EventsWait(). Steering is due far more often than anything else, so nothing else is looked at for its sake. **/
STATIC BOOLEAN
SteerUntil (IN INT64 Deadline)
{
  INT64 Due;

  do {
    Due = SteerTick ();
    if (EventsWait (MIN (Due, Deadline))) {
      return TRUE;
    }
  } while ((Due < Deadline) && (SystemMilliseconds () >= Due));

  return FALSE;
}

/** Brings the part of a program or library that comes from its file into memory, and keeps it there. **/
STATIC int
LoadForGood (IN struct dl_phdr_info *Object, IN UINTN Size, IN VOID *Unused)
{
  (VOID) Size;
  (VOID) Unused;
  for (UINTN Index = 0; Index < Object->dlpi_phnum; Index++) {
    if (Object->dlpi_phdr[Index].p_type == PT_LOAD) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      mlock ((VOID *)(Object->dlpi_addr + Object->dlpi_phdr[Index].p_vaddr), Object->dlpi_phdr[Index].p_filesz);
    }
  }

  return 0;
}

VOID
Serve (VOID)
{
  INT64 NextSurvey = 0;
  INT64 Rested = 0;

  // The disk that this program came from may be the one that fails. Other commands' buffers are never touched, and
  // take no memory unless they share a huge page with ours.
  prctl (PR_SET_THP_DISABLE, 1, 0, 0, 0);
  mlockall (MCL_CURRENT | MCL_ONFAULT);
  dl_iterate_phdr (LoadForGood, NULL);
  if (!EventsOpen ()) {
    return;
  }

  EventsWakeOn (SteerOpen ());
  EventsWakeOn (KernelLogOpen ());
  EventsWakeOn (LuksOpen ());
  AlertsRestore ();
  StateWrite (StateFlag, FLAG_SERVING, "");
  for (;;) {
    INT64 Due;
    INT64 Compared;
    BOOLEAN News = KernelLogRead ();

    Compared = WardTick (&News);
    NextSurvey = News ? Rested : NextSurvey;
    if (SystemMilliseconds () >= NextSurvey) {
      Survey ();
      Rested = SystemMilliseconds () + REST_MILLISECONDS;
      NextSurvey = SystemMilliseconds () + SURVEY_MILLISECONDS;
    }

    Due = RefreshTick ();
    if (SteerUntil (MIN (MIN (Due, Compared), NextSurvey))) {
      NextSurvey = Rested;
    }
  }
}

VOID
ServeStandDown (VOID)
{
  int Lock = StateLock ();

  StateRemove (StateFlag, FLAG_SERVING);
  SteerStandDown ();
  GuardAll ();
  WritebackResume ();
  StateUnlock (Lock);
}
