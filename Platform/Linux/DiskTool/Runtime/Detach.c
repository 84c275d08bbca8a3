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

/// More failed reads than this during a detach are Linux retrying a dirty key that its journal has revived.
#define SPINNING_ERRORS 64

STATIC VOID
Begin (IN CONST LIVE_BACKING *Live)
{
  // Linux writes "clean" before it writes "none", and flushes neither. A cut in between makes the cache count.
  (VOID) WriteCacheDisable (Live->Name.Text);
  if (LiveIsAttached (Live)) {
    (VOID) WriteCacheDisable (Live->Cache.Text);
  }

  StateRemove (StateMarked, Live->Name.Text);
  SettingWrite (Live->Name.Text, "detach", "1");
}

BOOLEAN
DetachCache (IN OUT LIVE_BACKING *Live)
{
  INT64 Deadline = SystemMilliseconds () + DETACH_MILLISECONDS;
  WORD Name = Live->Name;
  UINT64 Errors = BackingErrors (Name.Text);

  if (LiveIsLinked (Name.Text)) {
    Begin (Live);
  }

  while (LiveIsLinked (Name.Text)) {
    // Only the cache's own failure ends that. The volume is clean, so it runs on.
    if (BackingErrors (Name.Text) > Errors + SPINNING_ERRORS) {
      SettingWrite (Name.Text, "cache/io_error_limit", "1");
    }

    if (!SystemPause (Deadline)) {
      return REFUSE ("Linux has not let go of the cache of /dev/%s. `dmesg` may show a failing drive.", Name.Text);
    }
  }

  return (LiveBackingRead (Name.Text, Live) && MarkRunning (Live)) ||
         REFUSE ("/dev/%s cannot be marked as detached. Check that drive.", Name.Text);
}
