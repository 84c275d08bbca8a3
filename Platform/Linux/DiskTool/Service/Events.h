/** @file
  What wakes the service: a device that comes or goes, a setting that is written, a child that ends.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_EVENTS_H_
#define SERVICE_EVENTS_H_

#include "System/Settings.h"

/** Leaves a refusal if it cannot. **/
BOOLEAN EventsOpen (VOID);

/** Makes a descriptor end EventsWait() when it is readable, without calling for a survey. The caller reads it. **/
VOID
EventsWakeOn (IN int Descriptor);

/** Watches the attributes whose writing can remove the stale mark, or undo what writeback mode needs. **/
VOID
EventsWatchSettings (IN LIVE_BACKINGS List);

/** Empties a descriptor that does not block, and tells whether there was anything to read. **/
BOOLEAN
EventsDrain (IN int Descriptor);

/** Sleeps until SystemMilliseconds() reaches Deadline, or something happens. Tells whether that calls for a survey. **/
BOOLEAN
EventsWait (IN INT64 Deadline);

#endif
