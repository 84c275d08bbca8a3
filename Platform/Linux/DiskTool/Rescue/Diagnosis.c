/** @file
  Puts the state of a pair into words, with the best way on.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Rescue/Diagnosis.h"
#include "Common/Overwritten.h"
#include "Common/Owners.h"
#include "Common/Refusal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define RESTORE_SIZE_ADVICE                                                                                            \
  "Restoring its size mends that, if the old bytes come back with it: enlarge the partition again, or copy the image " \
  "again in full"

typedef struct {
  CONST BCACHE_MEMBER *Backing;
  BOOLEAN Any;
  BOOLEAN Listed;
} SLOT_SEARCH;

STATIC CHAR8 mLine[REFUSAL_SIZE];

__attribute__ ((format (printf, 1, 2))) STATIC VOID
Append (IN CONST CHAR8 *Format, ...)
{
  UINTN Length = strlen (mLine);
  va_list Arguments;

  va_start (Arguments, Format);
  (void)vsnprintf (mLine + Length, sizeof (mLine) - Length, Format, Arguments);
  va_end (Arguments);
}

STATIC VOID
StartWithName (IN CONST VOLUME *Volume)
{
  VolumeName (Volume, mLine, sizeof (mLine));
  Append (": ");
}

STATIC CONST CHAR8 *
LastResort (IN CONST VOLUME *Volume)
{
  return (Volume->Verdict == VerdictSalvage) ? "use this copy, in which files may be old or damaged"
                                             : "'tiercache export --salvage' copies what there is";
}

STATIC BOOLEAN
NoteSlot (VOID *Context, CONST BCACHE_UUID_SLOT *Slot)
{
  SLOT_SEARCH *Search = Context;

  Search->Any = TRUE;
  Search->Listed |= (Search->Backing != NULL) && OwnersIsSlotOf (Search->Backing, Slot);
  return TRUE;
}

/** A detach in Linux removes the volume from the cache's list. One in firmware changes only the backing. **/
STATIC BOOLEAN
IsLeftFromDetach (IN CONST VOLUME *Volume, IN CONST BCACHE_MEMBER *Cache)
{
  SLOT_SEARCH Search = { .Backing = Volume->Backing };

  return (Cache->Role == BcacheRoleCache) && (Cache->Status == BcacheOk) &&
         (BcacheListSlots (Volume->Host, Cache, NoteSlot, &Search) == BcacheOk) && (Search.Listed || !Search.Any);
}

STATIC VOID
DescribeDetach (IN CONST PAIR *Pair)
{
  CONST VOLUME *Volume = &Pair->Volume;

  if ((Volume->Verdict == VerdictCacheOnly) && IsLeftFromDetach (Volume, Volume->Cache)) {
    StartWithName (Volume);
    Append (
      "%s is a cache that serves no volume, and nothing on it is needed; left untouched. To reuse it, run "
      "'tiercache attach'",
      Volume->Cache->Device->Name);
  }

  if ((Volume->Verdict != VerdictUncached) || (Volume->Cache != NULL)) {
    return;
  }

  for (CONST PAIR_MEMBER *Each = Pair->Members; Each < Pair->Members + Pair->Count; Each++) {
    if (IsLeftFromDetach (Volume, &Each->Member)) {
      StartWithName (Volume);
      Append (
        "%s is detached and has all the data, so it needs nothing from %s; running uncached. To cache it again, run "
        "'tiercache attach'",
        Volume->Backing->Device->Name,
        Each->Name);
    }
  }
}

STATIC VOID
DescribeCutOff (IN CONST PAIR *Pair)
{
  CONST VOLUME *Volume = &Pair->Volume;
  CONST BCACHE_MEMBER *Backing = Volume->Backing;

  // Firmware's line for this cause blames the cache, and advises salvage.
  if (Volume->Cause == BcacheDirtyPastEnd) {
    StartWithName (Volume);
    Append ("the cache holds data past the slow drive's end");
  }

  Append (
    ". The volume is cut short: %s had at least %llu bytes, and now has %llu. " RESTORE_SIZE_ADVICE,
    Backing->Device->Name,
    Backing->DataOffset + Backing->VolumeSize + Pair->CutOff.Length,
    Backing->Device->Size);
}

/** Firmware's line advises salvage, or giving the cache up. **/
STATIC VOID
DescribeShortCache (IN CONST VOLUME *Volume)
{
  CONST BCACHE_MEMBER *Cache = Volume->Cache;

  StartWithName (Volume);
  Append (
    "the cache is cut short: %s had at least %llu bytes, and now has %llu. " RESTORE_SIZE_ADVICE ". Only if that is "
    "not possible, %s",
    Cache->Device->Name,
    (UINT64)Cache->BucketCount * Cache->BucketSectors * BCACHE_SECTOR_SIZE,
    Cache->Device->Size,
    LastResort (Volume));
}

/** Firmware sees every drive. We see those that were named, and the cache may be on another. **/
STATIC VOID
DescribeAbsentCache (IN CONST PAIR *Pair)
{
  CONST VOLUME *Volume = &Pair->Volume;

  if (Volume->Verdict != VerdictDegraded) {
    StartWithName (Volume);
    Append (
      "%s %s; %s. Name its fast drive too, which 'tiercache scan' finds. Only if that drive is lost, %s",
      Volume->Backing->Device->Name,
      BcacheStatusText (Volume->Cause),
      (Volume->Backing->State == BcacheStateDirty) ? "the newest data is only in the cache"
                                                   : "writeback mode may have left the last writes in the cache",
      LastResort (Volume));
  }
}

CONST CHAR8 *
Diagnose (IN CONST PAIR *Pair)
{
  CONST VOLUME *Volume = &Pair->Volume;

  if (Pair->Overwritten) {
    mLine[0] = '\0';
    Append ("%s " OVERWRITTEN_TEXT ". Write nothing more to it. " OVERWRITTEN_ADVICE, Volume->Backing->Device->Name);
    return mLine;
  }

  VolumeDescribe (Volume, mLine, sizeof (mLine));
  DescribeDetach (Pair);
  if (Volume->Cause == BcacheCacheAbsent) {
    DescribeAbsentCache (Pair);
  }

  if (
    (Volume->Cause == BcacheTruncated) && (Volume->Backing != NULL) && (Volume->Culprit == Volume->Cache) &&
    (Volume->Verdict != VerdictDegraded)) {
    DescribeShortCache (Volume);
  }

  if ((Volume->Backing != NULL) && (Pair->CutOff.Length != 0)) {
    DescribeCutOff (Pair);
  }

  return mLine;
}
