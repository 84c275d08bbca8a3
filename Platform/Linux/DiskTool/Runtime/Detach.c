/** @file
  Takes the cache from a running volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Detach.h"
#include "Common/Refusal.h"
#include "Runtime/Mark.h"
#include "Runtime/WriteCache.h"
#include "System/State.h"

/// Requests that are under way end first, and a failing drive may let them time out.
#define DETACH_MILLISECONDS 120000

BOOLEAN
DetachCache (IN OUT LIVE_BACKING *Live)
{
  INT64 Deadline = SystemMilliseconds () + DETACH_MILLISECONDS;
  WORD Name = Live->Name;

  if (LiveIsLinked (Name.Text)) {
    // Linux writes "clean" before it writes "none", and flushes neither. A cut in between makes the cache count.
    (VOID) WriteCacheDisable (Name.Text);
    if (LiveIsAttached (Live)) {
      (VOID) WriteCacheDisable (Live->Cache.Text);
    }

    StateRemove (StateMarked, Name.Text);
    SettingWrite (Name.Text, "detach", "1");
  }

  while (LiveIsLinked (Name.Text)) {
    if (!SystemPause (Deadline)) {
      return REFUSE ("Linux has not let go of the cache of /dev/%s. `dmesg` may show a failing drive.", Name.Text);
    }
  }

  return (LiveBackingRead (Name.Text, Live) && MarkRunning (Live)) ||
         REFUSE ("/dev/%s cannot be marked as detached. Check that drive.", Name.Text);
}
