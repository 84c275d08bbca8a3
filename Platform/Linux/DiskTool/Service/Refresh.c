/** @file
  Decides when the pins and the boot loader's data are read into the cache again.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Refresh.h"
#include "Common/Device.h"
#include "System/Activity.h"
#include "System/State.h"

#include <stdlib.h>
#include <string.h>

#define TICK_MILLISECONDS   2000
#define FIRST_MILLISECONDS  30000
#define REPEAT_MILLISECONDS (4LL * 60 * 60 * 1000)

/// Less than this share of the unpinned space is too little to start a refresh for.
#define LEAST_SHARE 16

typedef struct {
  WORD Cache;
  UINT64 Size;
  UINT64 Written;      ///< At the last tick.
  UINT64 WrittenAsked; ///< When a refresh was last started.
} WATCHED;

STATIC WATCHED *mCaches;
STATIC UINTN mCount;
STATIC INT64 mFirstDue = INT64_MAX;

VOID
RefreshSurvey (IN LIVE_BACKINGS List)
{
  WATCHED *Old = mCaches;
  CONST WATCHED *OldEnd = Old + mCount;

  mCaches = AllocateOrExit (List.Count * sizeof (WATCHED));
  mCount = 0;
  FOR_EACH_BACKING (Live, List) {
    CONST CHAR8 *Name = Live->Cache.Text;
    CONST WATCHED *Known = Old;

    while ((Known < OldEnd) && (strcmp (Known->Cache.Text, Name) != 0)) {
      Known++;
    }

    if (Known < OldEnd) {
      mCaches[mCount++] = *Known;
    } else if (LiveIsAttached (Live)) {
      UINT64 Size = SystemNumber (SystemPath (BLOCK_FOLDER "%s/size", Name)) * BCACHE_SECTOR_SIZE;
      UINT64 Written = ActivityOf (Name).Written;

      mCaches[mCount++] = (WATCHED){ Live->Cache, Size, Written, Written };
      mFirstDue = SystemMilliseconds () + FIRST_MILLISECONDS;
    }
  }

  free (Old);
}

STATIC UINT64
Growth (IN UINT64 Now, IN UINT64 Then)
{
  return Now - MIN (Now, Then);
}

/**
  bcache evicts what was used longest ago. The pins are next once other data, new or hit, has filled the rest of the
  cache since their refresh. Half of that leaves time for the next one. Hits count for less, since many are repeats.
**/
STATIC BOOLEAN
PinsAreAtRisk (IN CONST WATCHED *Watched, IN ACTIVITY Now)
{
  WORD Record = StateRead (StateRefreshed, Watched->Cache.Text);
  CHAR8 *Next = Record.Text;
  UINT64 Pinned = strtoull (Next, &Next, 10);
  UINT64 Hit = Growth (Now.Read, strtoull (Next, &Next, 10));
  UINT64 Admitted = Growth (Now.Written, strtoull (Next, &Next, 10));
  UINT64 Room = Growth (Watched->Size, Pinned);

  // Asking a unit that still runs does nothing, so it is asked again as the traffic goes on.
  if ((Pinned == 0) || (MIN (Admitted, Growth (Now.Written, Watched->WrittenAsked)) <= Room / LEAST_SHARE)) {
    return FALSE;
  }

  return Admitted + Hit / 2 >= Room / 2;
}

INT64
RefreshTick (VOID)
{
  STATIC INT64 NextTick;
  STATIC INT64 LastStart;
  INT64 Now = SystemMilliseconds ();
  BOOLEAN Due = Now >= mFirstDue;

  if (Now < NextTick) {
    return NextTick;
  }

  for (WATCHED *Watched = mCaches; Watched < mCaches + mCount; Watched++) {
    ACTIVITY Activity = ActivityOf (Watched->Cache.Text);

    // Only while data is entering the cache, so that a refresh never wakes a drive.
    if (Activity.Written != Watched->Written) {
      Due = Due || PinsAreAtRisk (Watched, Activity) ||
            ((mFirstDue == INT64_MAX) && (Now - LastStart >= REPEAT_MILLISECONDS));
    }

    Watched->Written = Activity.Written;
  }

  if (Due) {
    // It reads the owner's files, which the service's sandbox hides.
    SYSTEM_RUN ("systemctl", "--no-block", "start", "tiercache-refresh.service");
    LastStart = Now;
    mFirstDue = (Now >= mFirstDue) ? INT64_MAX : mFirstDue;
    for (WATCHED *Watched = mCaches; Watched < mCaches + mCount; Watched++) {
      Watched->WrittenAsked = Watched->Written;
    }
  }

  NextTick = Now + TICK_MILLISECONDS;
  return NextTick;
}
