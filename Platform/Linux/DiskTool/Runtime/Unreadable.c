/** @file
  Deals with dirty data that the fast drive cannot read.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Unreadable.h"
#include "Common/Device.h"
#include "Common/LibraryServices.h"
#include "Common/Refusal.h"
#include "Runtime/Drain.h"
#include "Runtime/Kernel.h"
#include "Runtime/Mode.h"
#include "System/Activity.h"
#include "System/Alerts.h"
#include "System/Kept.h"
#include "System/State.h"
#include "System/Visible.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_SIZE (128ULL * SIZE_1KB)

/// Linux changes the index while we read it, so a try can fail.
#define MAP_TRIES 5

/// Each failed read can take seconds. Past this many, a chunk that fails is no longer divided.
#define MAX_FAILED_READS 2048

/// With less of the cache free, in percent, Linux may send a write past it.
#define MIN_AVAILABLE           60
#define COLLECTION_MILLISECONDS 30000

/// How long a pause in the volume's writes is waited for.
#define QUIET_MILLISECONDS 30000

typedef struct {
  BYTE_RANGE *Items;
  UINTN Count;
} RANGES;

typedef struct {
  CONST LIVE_BACKING *Live;
  FILE_DEVICE Volume;
  FILE_DEVICE Slow;
  FILE_DEVICE Fast;
  BCACHE_MEMBER Backing;
  BCACHE_MEMBER Cache;
  RANGES Lost;   ///< The volume cannot give them.
  RANGES Behind; ///< The volume gives them, and the slow drive has something else. None is over CHUNK_SIZE.
  UINTN FailedReads;
  UINT8 New[CHUNK_SIZE];
  UINT8 Old[CHUNK_SIZE];
} SEARCH;

STATIC VOID
Append (IN OUT RANGES *Ranges, IN UINT64 Offset, IN UINT64 Length)
{
  Ranges->Items = reallocarray (Ranges->Items, Ranges->Count + 1, sizeof (BYTE_RANGE));
  if (Ranges->Items == NULL) {
    RefusalFatal ("out of memory.");
  }

  Ranges->Items[Ranges->Count++] = (BYTE_RANGE){ Offset, Length };
}

STATIC BOOLEAN
ReadVolume (IN OUT SEARCH *Search, IN UINT64 Offset, IN UINT64 Length)
{
  return Search->Volume.Device.Read (&Search->Volume.Device, Offset, Length, Search->New);
}

/** Sorts a chunk's blocks by what the volume answers. **/
STATIC VOID
Probe (IN OUT SEARCH *Search, IN UINT64 Offset, IN UINT64 Length)
{
  BCACHE_DEVICE *Slow = &Search->Slow.Device;
  UINT64 Half = Length / Search->Backing.BlockSize / 2 * Search->Backing.BlockSize;

  if (ReadVolume (Search, Offset, Length)) {
    if (
      !Slow->Read (Slow, Search->Backing.DataOffset + Offset, Length, Search->Old) ||
      (memcmp (Search->New, Search->Old, Length) != 0)) {
      Append (&Search->Behind, Offset, Length);
    }
  } else if ((Half == 0) || (++Search->FailedReads > MAX_FAILED_READS)) {
    Append (&Search->Lost, Offset, Length);
  } else {
    Probe (Search, Offset, Half);
    Probe (Search, Offset + Half, Length - Half);
  }
}

/** The index on disk lags behind the kernel's, and lists more as dirty. It says only where to look. **/
STATIC BOOLEAN
ListDirty (IN OUT SEARCH *Search, IN UINT32 Flags, OUT RANGES *Dirty)
{
  UINT64 Size = Search->Backing.VolumeSize;
  BCACHE_EXTENT Extent = { 0 };
  BCACHE_FIGURES Figures;
  BCACHE_MAP *Map = NULL;
  BOOLEAN Ok = KernelFlush (Search->Live->Volume.Text) &&
               (BcacheOpenMap (&gLibraryServices, &Search->Cache, &Search->Backing, Flags, &Figures, &Map) == BcacheOk);

  Dirty->Count = 0;
  for (UINT64 Offset = 0; Ok && (Offset < Size); Offset += Extent.Length) {
    Ok = BcacheLookup (Map, Offset, Size - Offset, &Extent) == BcacheOk;
    if (Ok && (Extent.Place == BcachePlaceDirty)) {
      Append (Dirty, Offset, Extent.Length);
    }
  }

  BcacheCloseMap (Map);
  return Ok;
}

STATIC BOOLEAN
Find (IN OUT SEARCH *Search)
{
  CONST LIVE_BACKING *Live = Search->Live;
  RANGES Dirty = { NULL, 0 };
  BOOLEAN Listed = FALSE;

  if (
    !OpenByName (&Search->Volume, Live->Volume.Text, FILE_DEVICE_SHARED) ||
    !OpenByName (&Search->Slow, Live->Name.Text, FILE_DEVICE_SHARED | FILE_DEVICE_WRITE) ||
    !OpenByName (&Search->Fast, Live->Cache.Text, FILE_DEVICE_SHARED) ||
    (BcacheProbe (&Search->Slow.Device, &Search->Backing) != BcacheOk) ||
    (BcacheProbe (&Search->Fast.Device, &Search->Cache) != BcacheOk)) {
    return FALSE;
  }

  for (UINTN Try = 1; !Listed && (Try <= MAP_TRIES); Try++) {
    Listed = ListDirty (Search, (Try == MAP_TRIES) ? BCACHE_OPEN_SALVAGE : 0, &Dirty);
  }

  for (CONST BYTE_RANGE *Range = Dirty.Items; Listed && (Range < Dirty.Items + Dirty.Count); Range++) {
    for (UINT64 Done = 0; Done < Range->Length; Done += CHUNK_SIZE) {
      Probe (Search, Range->Offset + Done, MIN (Range->Length - Done, CHUNK_SIZE));
    }
  }

  free (Dirty.Items);
  return Listed;
}

/** In writeback mode, with write-back halted and room in the cache, nothing but us writes to the slow drive. **/
STATIC BOOLEAN
HaveSlowDriveAlone (IN CONST CHAR8 *Name)
{
  LIVE_BACKING Now;

  return LiveBackingRead (Name, &Now) && (Now.Mode == BcacheModeWriteback) && StateHas (StateWriteback, Name) &&
         SettingIs (Name, "writeback_running", "0") &&
         (SettingAmount (Name, "cache/cache_available_percent") >= MIN_AVAILABLE);
}

/** A copy could land on top of a program's newer write. So for this moment, those go to the cache alone again. **/
STATIC BOOLEAN
CopyNeighbours (IN OUT SEARCH *Search)
{
  CONST CHAR8 *Name = Search->Live->Name.Text;
  BCACHE_DEVICE *Slow = &Search->Slow.Device;
  INT64 Deadline = SystemMilliseconds () + COLLECTION_MILLISECONDS;
  BOOLEAN Ok;
  int Lock;

  if (Search->Behind.Count == 0) {
    return TRUE;
  }

  // Only a collection tells Linux of the room that write-back has made.
  SettingWrite (Name, "cache/internal/trigger_gc", "1");
  while ((SettingAmount (Name, "cache/cache_available_percent") < MIN_AVAILABLE) && SystemPause (Deadline)) {
  }

  Lock = StateLock ();
  Ok = SettingWrite (Name, "cache_mode", BcacheModeName (BcacheModeWriteback)) &&
       KernelAwaitWrites (Search->Live->Volume.Text);
  for (CONST BYTE_RANGE *Range = Search->Behind.Items; Ok && (Range < Search->Behind.Items + Search->Behind.Count);
       Range++) {
    Ok = ReadVolume (Search, Range->Offset, Range->Length) && HaveSlowDriveAlone (Name) &&
         Slow->Write (Slow, Search->Backing.DataOffset + Range->Offset, Range->Length, Search->New);
  }

  SettingWrite (Name, "cache_mode", BcacheModeName (BcacheModeWritethrough));
  StateUnlock (Lock);
  return Slow->Flush (Slow) && Ok;
}

/** Lists the lost ranges in a record, after the lines in Earlier. Returns their bytes. **/
STATIC UINT64
Record (IN CONST SEARCH *Search, IN CONST CHAR8 *Folder, IN CONST CHAR8 *Earlier)
{
  CHAR8 *Text = NULL;
  size_t Size = 0;
  FILE *Stream = open_memstream (&Text, &Size);
  UINT64 Total = 0;

  if (Stream == NULL) {
    RefusalFatal ("out of memory.");
  }

  (void)fputs (Earlier, Stream);
  for (CONST BYTE_RANGE *Range = Search->Lost.Items; Range < Search->Lost.Items + Search->Lost.Count; Range++) {
    (void)fprintf (Stream, "%llu %llu\n", Range->Offset, Range->Length);
    Total += Range->Length;
  }

  (void)fclose (Stream);
  KeptWrite (Folder, KeptName (Search->Live->Uuid.Text).Text, Text, Size);
  free (Text);
  return Total;
}

/**
  Writes a block's bytes on the slow drive to the volume. They are older, or even right: a power cut revives dirty keys
  that had been written back. A program's new write of the block reaches the slow drive too, so it is only repeated,
  unless it comes between our two requests. That is looked for until the last moment.
**/
STATIC BOOLEAN
OverwriteBlock (IN OUT SEARCH *Search, IN FILE_DEVICE *Volume, IN UINT64 Offset)
{
  INT64 Deadline = SystemMilliseconds () + QUIET_MILLISECONDS;
  BCACHE_DEVICE *Slow = &Search->Slow.Device;
  UINT64 Block = Search->Backing.BlockSize;

  do {
    ACTIVITY Before = ActivityOf (Search->Live->Volume.Text);
    ACTIVITY After;

    if (!ReadOrRefuse (Slow, Search->Backing.DataOffset + Offset, Block, Search->Old)) {
      return FALSE;
    }

    After = ActivityOf (Search->Live->Volume.Text);
    if ((Before.WritesUnderWay + After.WritesUnderWay == 0) && (Before.Written == After.Written)) {
      return Volume->Device.Write (&Volume->Device, Offset, Block, Search->Old) ||
             REFUSE ("%s cannot be written at byte %llu. `dmesg` has the details.", Volume->Name, Offset);
    }
  } while (SystemPause (Deadline));

  return REFUSE ("Programs keep writing to %s. Stop them for a moment.", Volume->Name);
}

STATIC BOOLEAN
Overwrite (IN OUT SEARCH *Search)
{
  UINT64 Block = Search->Backing.BlockSize;
  FILE_DEVICE Volume;
  BOOLEAN Ok = OpenByName (&Volume, Search->Live->Volume.Text, FILE_DEVICE_SHARED | FILE_DEVICE_WRITE);

  for (CONST BYTE_RANGE *Range = Search->Lost.Items; Ok && (Range < Search->Lost.Items + Search->Lost.Count); Range++) {
    for (UINT64 Offset = Range->Offset; Ok && (Offset < Range->Offset + Range->Length); Offset += Block) {
      // A range can be wider than its bad blocks.
      Ok = ReadVolume (Search, Offset, Block) || OverwriteBlock (Search, &Volume, Offset);
    }
  }

  FileDeviceClose (&Volume);
  return Ok;
}

STATIC BOOLEAN
Discard (IN OUT SEARCH *Search)
{
  CONST LIVE_BACKING *Live = Search->Live;

  // What a run that was cut off has given up can be read now, and is still lost.
  CHAR8 *Earlier = SystemReadText (KeptPath (KEPT_GIVEN_UP, KeptName (Live->Uuid.Text).Text));

  (VOID) Record (Search, KEPT_GIVEN_UP, Earlier);
  free (Earlier);
  AlertRaise (
    Live->Uuid.Text,
    ALERT_DATA_LOST,
    "Some data of /dev/%s could not be read from the fast drive, and was given up. Restore the files that had it from "
    "a backup.",
    Live->Volume.Text);
  return Overwrite (Search) && (DrainVolume (Live) == DrainClean);
}

/** Returns TRUE only if the data could be read after all. **/
STATIC BOOLEAN
Report (IN OUT SEARCH *Search, IN BOOLEAN Found)
{
  CONST LIVE_BACKING *Live = Search->Live;
  BOOLEAN Copied = Found && CopyNeighbours (Search);
  CHAR8 Amount[64] = "Some data";
  UINT64 Lost;

  // For what programs wrote during the copy.
  DRAIN_RESULT Result = DrainVolume (Live);

  if (Result != DrainUnreadable) {
    return Result == DrainClean;
  }

  Lost = Record (Search, KEPT_UNREADABLE, "");
  if (Lost > 0) {
    snprintf (Amount, sizeof (Amount), "%llu bytes", Lost);
  }

  StateWrite (StateStuck, Live->Name.Text, "");
  AlertRaise (
    Live->Uuid.Text,
    ALERT_UNREADABLE,
    "%s of /dev/%s, which only the fast drive holds, cannot be read. %s Back up now, with both drives in place. Then "
    "`tiercache detach --discard-dirty` gives that data up and retires the cache. To save a whole image first, use "
    "`tiercache export --salvage` from another system.",
    Amount,
    Live->Volume.Text,
    (Copied && (Lost > 0)) ? "Everything else is on the slow drive."
                           : "Data next to it may not be on the slow drive yet either.");
  return FALSE;
}

STATIC BOOLEAN
Settle (IN CONST LIVE_BACKING *Live, IN BOOLEAN MayDiscard)
{
  SEARCH *Search = AllocateOrExit (sizeof (*Search));
  BOOLEAN Found;
  BOOLEAN Clean;

  Search->Live = Live;
  Search->Volume.Descriptor = Search->Slow.Descriptor = Search->Fast.Descriptor = -1;
  Found = Find (Search);
  Clean = (MayDiscard && (Search->Lost.Count > 0)) ? Discard (Search) : Report (Search, Found);
  FileDeviceClose (&Search->Volume);
  FileDeviceClose (&Search->Slow);
  FileDeviceClose (&Search->Fast);
  free (Search->Lost.Items);
  free (Search->Behind.Items);
  free (Search);
  return Clean;
}

BOOLEAN
UnreadableWriteBackRest (IN CONST LIVE_BACKING *Live, IN BOOLEAN MayDiscard)
{
  DRAIN_RESULT Result = ModeStopDirtying (Live) ? DrainVolume (Live) : DrainFailed;

  if ((Result == DrainFailed) || ((Result == DrainUnreadable) && !Settle (Live, MayDiscard))) {
    return FALSE;
  }

  StateRemove (StateStuck, Live->Name.Text);
  AlertClear (Live->Uuid.Text, ALERT_UNREADABLE);
  return ModeChange (Live->Volume.Text, BcacheModeWritethrough);
}
