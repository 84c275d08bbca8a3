/** @file
  Fills an emptied cache again with what it held, while nothing else uses the volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Refetch.h"
#include "Boot/Hint.h"
#include "Runtime/Fetch.h"
#include "System/Activity.h"
#include "System/State.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_CHILDREN  8
#define RANGES_IN_STEP 8
#define MOST_READINGS  4

/// After other work, the volume has to be idle for the time of this many steps. One step can then delay the next work.
#define STEPS_IN_REST 25

#define LEAST_REST_MILLISECONDS 200
#define FIRST_REST_MILLISECONDS 2000
#define MOST_REST_MILLISECONDS  10000

typedef struct {
  pid_t Process;
  WORD Name;
} CHILD;

typedef struct {
  LIVE_BACKING Live;
  WORD SlowDisk;
  int Record;
  off_t Unread;    ///< Bytes of the record, which is used from its end.
  BYTE_RANGE Left; ///< Of the hint that is in use.
  ACTIVITY VolumeSeen;
  ACTIVITY SlowSeen;
  INT64 Rest;
  UINT64 Limit; ///< The cache's count of written bytes at which other programs have filled half of it.
} REFETCH;

STATIC CHILD mChildren[MOST_CHILDREN];

/** In writearound mode every write passes the cache by, which Runtime/Fetch.h warns of. **/
STATIC BOOLEAN
IsWanted (IN CONST REFETCH *Job)
{
  LIVE_BACKING Now;

  return LiveBackingRead (Job->Live.Name.Text, &Now) && (strcmp (Now.Volume.Text, Job->Live.Volume.Text) == 0) &&
         (strcmp (Now.Cache.Text, Job->Live.Cache.Text) == 0) && (Now.Mode == BcacheModeWritethrough) &&
         (CacheErrors (Now.Name.Text) == 0) && !StateHas (StateFlag, FLAG_STOPPED) &&
         (ActivityOf (Now.Cache.Text).Written < Job->Limit);
}

STATIC BOOLEAN
DidOnly (IN CONST CHAR8 *Name, IN UINT64 Read, IN OUT ACTIVITY *Seen)
{
  ACTIVITY Before = *Seen;

  *Seen = ActivityOf (Name);
  return (Seen->Read - Before.Read <= Read) && (Seen->Written == Before.Written) &&
         (Seen->ReadsUnderWay + Seen->WritesUnderWay == 0);
}

/** Tells whether the volume and the slow drive have done nothing since the last call, but read so much for us. **/
STATIC BOOLEAN
WasIdle (IN OUT REFETCH *Job, IN UINT64 Read)
{
  BOOLEAN VolumeWas = DidOnly (Job->Live.Volume.Text, Read, &Job->VolumeSeen);

  return DidOnly (Job->SlowDisk.Text, Read, &Job->SlowSeen) && VolumeWas;
}

STATIC BOOLEAN
AwaitIdle (IN OUT REFETCH *Job)
{
  do {
    if (!IsWanted (Job)) {
      return FALSE;
    }

    usleep ((useconds_t)Job->Rest * 1000);
  } while (!WasIdle (Job, 0));

  return TRUE;
}

/** Returns how many ranges the next step has, last first. **/
STATIC UINTN
PlanStep (IN OUT REFETCH *Job, OUT BYTE_RANGE *Ranges)
{
  UINT64 Room = FetchStepSize (&Job->Live);
  UINTN Count = 0;
  HINT Hint;

  while ((Count < RANGES_IN_STEP) && (Room > 0)) {
    UINT64 Length = MIN (Job->Left.Length, Room);

    if (Length > 0) {
      Job->Left.Length -= Length;
      Room -= Length;
      Ranges[Count++] = (BYTE_RANGE){ Job->Left.Offset + Job->Left.Length, Length };
      continue;
    }

    // This frees the memory, and a service that is started again goes on from here.
    if (((Count == 0) && (ftruncate (Job->Record, Job->Unread) != 0)) || (Job->Unread == 0)) {
      break;
    }

    Job->Unread -= (off_t)sizeof (Hint);
    if (pread (Job->Record, &Hint, sizeof (Hint), Job->Unread) != sizeof (Hint)) {
      break;
    }

    Job->Left = (BYTE_RANGE){ HINT_OFFSET (Hint), HINT_LENGTH (Hint) };
  }

  return Count;
}

/** Returns FALSE when the work is to end. **/
STATIC BOOLEAN
TakeStep (IN OUT REFETCH *Job, IN CONST BYTE_RANGE *Ranges, IN UINTN Count)
{
  for (UINTN Readings = 0; Readings < MOST_READINGS;) {
    INT64 Started = SystemMilliseconds ();
    FETCH_FIGURES Figures;
    FETCH_STATUS Status = IsWanted (Job) ? FetchStep (&Job->Live, Ranges, Count, &Figures) : FetchFailed;
    INT64 Rest = STEPS_IN_REST * (SystemMilliseconds () - Started);

    if ((Status != FetchDone) && (Status != FetchPostponed)) {
      return FALSE;
    }

    // A step that only had hits says little about the next one.
    Job->Rest = MIN (MAX (MAX (Rest, Job->Rest * 7 / 8), LEAST_REST_MILLISECONDS), MOST_REST_MILLISECONDS);
    Job->Limit += Figures.Promoted;
    if ((!WasIdle (Job, Figures.Read) || (Status == FetchPostponed)) && !AwaitIdle (Job)) {
      return FALSE;
    }

    if (Status == FetchDone) {
      Readings = (Figures.Promoted < Figures.Missed) ? Readings + 1 : MOST_READINGS;
    }
  }

  return TRUE;
}

STATIC VOID
Refetch (IN CONST LIVE_BACKING *Live)
{
  UINT64 CacheSize = SystemNumber (SystemPath (BLOCK_FOLDER "%s/size", Live->Cache.Text)) * BCACHE_SECTOR_SIZE;
  REFETCH Job = {
    .Live = *Live,
    .SlowDisk = DiskOf (Live->Name.Text),
    .Record = open (StatePath (StateRefetch, Live->Name.Text).Text, O_RDWR | O_CLOEXEC),
    .Rest = FIRST_REST_MILLISECONDS,
    .Limit = ActivityOf (Live->Cache.Text).Written + CacheSize / 2,
  };
  off_t Size = (Job.Record >= 0) ? lseek (Job.Record, 0, SEEK_END) : 0;
  BYTE_RANGE Ranges[RANGES_IN_STEP];
  BOOLEAN GoOn;

  Job.Unread = Size - Size % (off_t)sizeof (HINT);
  WasIdle (&Job, 0);
  for (GoOn = (Job.Unread > 0) && AwaitIdle (&Job); GoOn;) {
    UINTN Count = PlanStep (&Job, Ranges);

    GoOn = (Count > 0) && TakeStep (&Job, Ranges, Count);
  }
}

/** Returns a free place for a volume's child, or NULL if it has one or there is none. **/
STATIC CHILD *
PlaceFor (IN CONST CHAR8 *Name)
{
  CHILD *Place = NULL;

  for (CHILD *Child = mChildren; Child < mChildren + MOST_CHILDREN; Child++) {
    if (Child->Process <= 0) {
      Place = Child;
    } else if (strcmp (Child->Name.Text, Name) == 0) {
      return NULL;
    }
  }

  return Place;
}

VOID
RefetchSurvey (IN LIVE_BACKINGS List)
{
  pid_t Service = getpid ();

  // A child that has crashed gets no successor.
  for (CHILD *Child = mChildren; Child < mChildren + MOST_CHILDREN; Child++) {
    if ((Child->Process > 0) && (waitpid (Child->Process, NULL, WNOHANG) != 0)) {
      StateRemove (StateRefetch, Child->Name.Text);
      Child->Process = 0;
    }
  }

  FOR_EACH_BACKING (Live, List) {
    CHILD *Child = PlaceFor (Live->Name.Text);

    if (
      (Child == NULL) || !LiveIsRunning (Live) || !LiveIsAttached (Live) || !StateHas (StateRefetch, Live->Name.Text)) {
      continue;
    }

    *Child = (CHILD){ fork (), Live->Name };
    if (Child->Process == 0) {
      if ((prctl (PR_SET_PDEATHSIG, SIGTERM) == 0) && (getppid () == Service)) {
        Refetch (Live);
        StateRemove (StateRefetch, Live->Name.Text);
      }

      _exit (0);
    }
  }
}
