/** @file
  Brings ranges of a running volume into its cache, by reading them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Fetch.h"
#include "Common/Device.h"
#include "Common/Refusal.h"
#include "Runtime/Detach.h"
#include "Runtime/Guard.h"
#include "System/Activity.h"
#include "System/State.h"
#include "System/Visible.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LARGEST_STEP (512ULL * SIZE_1KB)

/// bcache caches only the first missing range of a request, and gives up when it has no free bucket.
#define MOST_READINGS 9

/// How long a pause in the volume's writes is waited for.
#define PAUSE_MILLISECONDS 10000

/// A promotion may take this many times longer than the read that caused it.
#define PROMOTION_PATIENCE 16

/// While writes go on, a difference from the slow drive counts once it has lasted for this many comparisons in a row.
#define LASTING_COMPARISONS 16
#define MOST_COMPARISONS    (4 * LASTING_COMPARISONS)

STATIC _Alignas(SIZE_4KB) UINT8 mFetched[LARGEST_STEP];
STATIC _Alignas(SIZE_4KB) UINT8 mAgain[LARGEST_STEP];
STATIC UINT8 mStored[LARGEST_STEP];

STATIC INT64
Microseconds (VOID)
{
  struct timespec Now;

  clock_gettime (CLOCK_MONOTONIC, &Now);
  return (INT64)Now.tv_sec * 1000000 + Now.tv_nsec / 1000;
}

UINT64
FetchStepSize (IN CONST LIVE_BACKING *Live)
{
  UINT64 Limits[] = { SettingAmount (Live->Name.Text, SETTING_CUTOFF) / 2,
                      SettingAmount (Live->Cache.Text, "bucket_size") };
  UINT64 Size = LARGEST_STEP;

  for (UINTN Index = 0; Index < ARRAY_SIZE (Limits); Index++) {
    Size = (Limits[Index] != 0) ? MIN (Size, Limits[Index]) : Size;
  }

  return MAX (Size - Size % MAX_BLOCK_SIZE, MAX_BLOCK_SIZE);
}

STATIC BOOLEAN
IsPassingBy (IN CONST LIVE_BACKING *Live)
{
  WORD Stance = StateRead (StateSteering, Live->Name.Text);

  return (strcmp (Stance.Text, "passing") == 0) || (strcmp (Stance.Text, "measuring") == 0);
}

STATIC BOOLEAN
ReadVolume (IN int Volume, IN BYTE_RANGE Range, OUT UINT8 *Buffer)
{
  errno = ERANGE;
  return pread (Volume, Buffer, Range.Length, (off_t)Range.Offset) == (ssize_t)Range.Length;
}

STATIC BOOLEAN
HasWrittenSince (IN CONST LIVE_BACKING *Live, IN ACTIVITY Before)
{
  ACTIVITY Now = ActivityOf (Live->Volume.Text);

  return (Before.WritesUnderWay != 0) || (Now.WritesUnderWay != 0) || (Now.Written != Before.Written);
}

/** Tells whether the volume still gives some sector as it was fetched, though the slow drive has another. **/
STATIC BOOLEAN
AnySectorLags (IN UINT64 Length)
{
  for (UINT64 At = 0; At < Length; At += BCACHE_SECTOR_SIZE) {
    if (
      (memcmp (mAgain + At, mFetched + At, BCACHE_SECTOR_SIZE) == 0) &&
      (memcmp (mAgain + At, mStored + At, BCACHE_SECTOR_SIZE) != 0)) {
      return TRUE;
    }
  }

  return FALSE;
}

/** A second read of the volume can meet a write as the first did, so it is checked in its turn. **/
STATIC BOOLEAN
IsOutdated (IN CONST LIVE_BACKING *Live, IN CONST BCACHE_MEMBER *Backing, IN int Volume, IN BYTE_RANGE Range)
{
  INT64 Deadline = SystemMilliseconds () + PAUSE_MILLISECONDS;
  UINTN Lagged = 0;

  for (UINTN Round = 0; (Round < MOST_COMPARISONS) && (Lagged < LASTING_COMPARISONS); Round++) {
    ACTIVITY Before;

    do {
      Before = ActivityOf (Live->Volume.Text);
    } while ((Before.WritesUnderWay != 0) && SystemPause (Deadline));

    if (
      !Backing->Device->Read (Backing->Device, Backing->DataOffset + Range.Offset, Range.Length, mStored) ||
      (memcmp (mStored, mFetched, Range.Length) == 0) || !ReadVolume (Volume, Range, mAgain)) {
      return FALSE;
    }

    if (!HasWrittenSince (Live, Before)) {
      return memcmp (mStored, mAgain, Range.Length) != 0;
    }

    Lagged = AnySectorLags (Range.Length) ? Lagged + 1 : 0;
    memcpy (mFetched, mAgain, Range.Length);
    SystemPause (INT64_MAX);
  }

  return Lagged == LASTING_COMPARISONS;
}

/** Dirty data differs from the slow drive by design, and no write passes by a cache that may hold some. **/
STATIC BOOLEAN
MustMatch (IN CONST LIVE_BACKING *Live)
{
  LIVE_BACKING Now;

  return LiveBackingRead (Live->Name.Text, &Now) && LiveIsAttached (&Now) && !LiveWritesBack (&Now);
}

/** Only a write could drop one range from the cache, and we must not write. Always returns FALSE, with a refusal. **/
STATIC BOOLEAN
DropCache (IN CONST LIVE_BACKING *Live)
{
  int Lock = StateLock ();
  LIVE_BACKING Now = *Live;
  BOOLEAN Dropped = MustMatch (Live) && (DetachCache (&Now) || !LiveIsLinked (Live->Name.Text));

  if (Dropped) {
    GuardAll ();
    GuardReportLoss (Live, "held an old copy of some data, so its cache was detached");
  }

  StateUnlock (Lock);
  return REFUSE ("the cache of /dev/%s held an old copy of some data.", Live->Volume.Text);
}

STATIC BOOLEAN
CheckAgainstBacking (IN CONST LIVE_BACKING *Live, IN int Volume, IN BYTE_RANGE Range)
{
  BCACHE_MEMBER Backing;
  FILE_DEVICE File;
  BOOLEAN Outdated;

  if (!MustMatch (Live) || !OpenByName (&File, Live->Name.Text, FILE_DEVICE_SHARED)) {
    return TRUE;
  }

  Outdated = (BcacheProbe (&File.Device, &Backing) == BcacheOk) && IsOutdated (Live, &Backing, Volume, Range) &&
             MustMatch (Live);
  FileDeviceClose (&File);
  return !Outdated || DropCache (Live);
}

STATIC FETCH_STATUS
ReadRange (IN CONST LIVE_BACKING *Live, IN int Volume, IN BYTE_RANGE Range)
{
  UINT64 Errors = CacheErrors (Live->Name.Text);
  ACTIVITY Before = ActivityOf (Live->Volume.Text);

  if (Before.WritesUnderWay != 0) {
    return FetchPostponed;
  }

  if (!ReadVolume (Volume, Range, mFetched)) {
    RefusalSet ("cannot read /dev/%s near byte %llu: %s.", Live->Volume.Text, Range.Offset, strerror (errno));
    return FetchFailed;
  }

  if (HasWrittenSince (Live, Before) && !CheckAgainstBacking (Live, Volume, Range)) {
    return FetchFailed;
  }

  if (CacheErrors (Live->Name.Text) != Errors) {
    RefusalSet ("the fast drive failed a read of /dev/%s near byte %llu.", Live->Volume.Text, Range.Offset);
    return FetchCacheError;
  }

  return FetchDone;
}

/** Reading a range again before it has reached the fast drive would cancel its promotion. **/
STATIC UINT64
AwaitPromotions (IN CONST LIVE_BACKING *Live, IN UINT64 WrittenBefore, IN UINT64 Missed, IN INT64 ReadingTime)
{
  ACTIVITY Fast = ActivityOf (Live->Cache.Text);

  for (UINTN Round = 0; (Round < PROMOTION_PATIENCE) && (Fast.Written - WrittenBefore < Missed); Round++) {
    // A promotion starts only after its read has ended.
    if ((Round > 0) && (Fast.WritesUnderWay == 0)) {
      break;
    }

    usleep ((useconds_t)MIN (ReadingTime, 250000));
    Fast = ActivityOf (Live->Cache.Text);
  }

  return Fast.Written - WrittenBefore;
}

FETCH_STATUS
FetchStep (IN CONST LIVE_BACKING *Live, IN CONST BYTE_RANGE *Ranges, IN UINTN Count, OUT FETCH_FIGURES *Figures)
{
  ACTIVITY Fast = ActivityOf (Live->Cache.Text);
  ACTIVITY Slow = ActivityOf (Live->Name.Text);
  INT64 Started = Microseconds ();
  FETCH_STATUS Status = FetchDone;
  sigset_t Endings;
  sigset_t Usual;
  UINT64 Hits;
  int Volume;

  *Figures = (FETCH_FIGURES){ 0 };
  if (IsPassingBy (Live)) {
    return FetchPostponed;
  }

  Volume = open (SystemPath ("/dev/%s", Live->Volume.Text).Text, O_RDONLY | O_DIRECT | O_CLOEXEC);
  if (Volume < 0) {
    RefusalSet ("cannot open /dev/%s: %s.", Live->Volume.Text, strerror (errno));
    return FetchFailed;
  }

  // A read must not be parted from its check.
  sigemptyset (&Endings);
  sigaddset (&Endings, SIGTERM);
  sigaddset (&Endings, SIGINT);
  sigprocmask (SIG_BLOCK, &Endings, &Usual);
  for (UINTN Index = 0; (Index < Count) && (Status == FetchDone); Index++) {
    Status = ReadRange (Live, Volume, Ranges[Index]);
    Figures->Read += (Status == FetchDone) ? Ranges[Index].Length : 0;
  }

  close (Volume);
  sigprocmask (SIG_SETMASK, &Usual, NULL);

  Hits = ActivityOf (Live->Cache.Text).Read - Fast.Read;
  Figures->Missed = ActivityOf (Live->Name.Text).Read - Slow.Read;
  Figures->Missed = MIN (Figures->Missed, Figures->Read - MIN (Hits, Figures->Read));
  Figures->Promoted = AwaitPromotions (Live, Fast.Written, Figures->Missed, Microseconds () - Started);
  return Status;
}

STATIC FETCH_STATUS
FetchPiece (IN CONST LIVE_BACKING *Live, IN BYTE_RANGE Piece)
{
  INT64 Deadline = SystemMilliseconds () + PAUSE_MILLISECONDS;
  FETCH_STATUS Status;
  FETCH_FIGURES Figures;
  UINTN Readings = 0;

  do {
    Status = FetchStep (Live, &Piece, 1, &Figures);
  } while ((Status == FetchPostponed)
             ? SystemPause (Deadline)
             : ((Status == FetchDone) && (Figures.Missed != 0) && (++Readings < MOST_READINGS)));

  if (Status == FetchPostponed) {
    RefusalSet ("/dev/%s is too busy.", Live->Volume.Text);
    return FetchFailed;
  }

  return Status;
}

FETCH_STATUS
FetchWhole (IN CONST LIVE_BACKING *Live, IN BYTE_RANGE Range)
{
  UINT64 Step = FetchStepSize (Live);
  FETCH_STATUS Worst = FetchDone;

  while ((Range.Length > 0) && (Worst != FetchFailed)) {
    UINT64 Length = MIN (Range.Length, Step);
    FETCH_STATUS Status;

    Range.Length -= Length;
    Status = FetchPiece (Live, (BYTE_RANGE){ Range.Offset + Range.Length, Length });
    Worst = MAX (Worst, Status);
  }

  return Worst;
}
