/** @file
  Changes a backing's state and stop stamp on disk.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Mark.h"
#include "Common/LibraryServices.h"
#include "Runtime/Kernel.h"
#include "System/Activity.h"
#include "System/State.h"
#include "System/Table.h"
#include "System/Visible.h"

#include <stdio.h>
#include <string.h>

/// For the kernel's own write of the superblock, which may have to wake a hard drive.
#define LANDING_MILLISECONDS 20000

STATIC BOOLEAN
SaySame (IN CONST BCACHE_MEMBER *One, IN CONST BCACHE_MEMBER *Other)
{
  return (One->State == Other->State) && (One->Mode == Other->Mode) && (One->Sequence == Other->Sequence) &&
         (memcmp (One->DeviceUuid, Other->DeviceUuid, BCACHE_UUID_SIZE) == 0);
}

STATIC BOOLEAN
OpenUnchanged (OUT FILE_DEVICE *File, IN CONST BCACHE_MEMBER *Seen, IN UINT32 Flags, OUT BCACHE_MEMBER *Now)
{
  return OpenByName (File, MemberName (Seen).Text, FILE_DEVICE_WRITE | Flags) &&
         (BcacheProbe (&File->Device, Now) == BcacheOk) && (Now->Role == BcacheRoleBacking) && SaySame (Now, Seen);
}

BOOLEAN
MarkWrite (IN CONST BCACHE_MEMBER *Seen, IN CONST BCACHE_MEMBER *Wanted)
{
  BCACHE_DISK_SUPERBLOCK Disk;
  BCACHE_MEMBER Now;
  FILE_DEVICE File;
  BCACHE_DEVICE *Device = &File.Device;
  BOOLEAN Done = KernelFlush (MemberName (Seen).Text);

  // Opening a drive to write makes udev look at it again, which brings us back here.
  if (!Done || SaySame (Seen, Wanted)) {
    return Done;
  }

  Done = OpenUnchanged (&File, Seen, FILE_DEVICE_SHARED, &Now) &&
         Device->Read (Device, BCACHE_SUPERBLOCK_OFFSET, sizeof (Disk), &Disk);
  if (Done) {
    Disk.Flags &= ~(BCACHE_FLAG_STATE_MASK | BCACHE_FLAG_MODE_MASK);
    Disk.Flags |= ((UINT64)Wanted->State << BCACHE_FLAG_STATE_SHIFT) | Wanted->Mode;
    Disk.Sequence = Wanted->Sequence;
    memcpy (Disk.DeviceUuid, Wanted->DeviceUuid, BCACHE_UUID_SIZE);
    memcpy (Disk.SetUuid, Wanted->SetUuid, BCACHE_UUID_SIZE);
    BcacheSealSuperblock (&Disk);

    // Every changed byte is in the first sector, so the write cannot tear.
    Done = Device->Write (Device, BCACHE_SUPERBLOCK_OFFSET, Device->BlockSize, &Disk) && Device->Flush (Device);
  }

  FileDeviceClose (&File);
  return Done;
}

BOOLEAN
MarkSet (IN OUT BCACHE_MEMBER *Backing, IN BCACHE_STATE State, IN UINT64 Stamp)
{
  BCACHE_MEMBER Wanted = *Backing;

  Wanted.State = State;
  Wanted.Sequence = Stamp;
  if (!MarkWrite (Backing, &Wanted)) {
    return FALSE;
  }

  *Backing = Wanted;
  return TRUE;
}

BOOLEAN
MarkRelease (IN OUT BCACHE_MEMBER *Backing)
{
  BCACHE_MEMBER Now;
  FILE_DEVICE File;
  BOOLEAN Done = OpenUnchanged (&File, Backing, FILE_DEVICE_SHARED, &Now) && !KernelHolds (MemberName (Backing).Text) &&
                 (Now.State != BcacheStateDirty) &&
                 (BcacheReleaseBacking (&gLibraryServices, &Now, BcacheStateStale) == BcacheOk);

  FileDeviceClose (&File);
  if (Done) {
    HandOffRenamed (Backing->DeviceUuid, Now.DeviceUuid);
    Now.Device = Backing->Device;
    *Backing = Now;
  }

  return Done;
}

/** The kernel writes its superblock in the background. A mark that went ahead of that write would be lost. **/
STATIC BOOLEAN
ReadAfterKernel (IN CONST LIVE_BACKING *Live, IN FILE_DEVICE *File, OUT BCACHE_MEMBER *Disk)
{
  INT64 Deadline = SystemMilliseconds () + LANDING_MILLISECONDS;

  while (BcacheProbe (&File->Device, Disk) == BcacheOk) {
    BOOLEAN Landed = (Disk->Mode == Live->Mode) &&
                     (strncmp ((CONST CHAR8 *)Disk->Label, Live->Label, BCACHE_LABEL_SIZE) == 0) &&
                     (Disk->State != BcacheStateDirty) && ((Disk->State != BcacheStateNone) || !LiveIsAttached (Live));

    if (Landed || !SystemPause (Deadline)) {
      return Landed && (strcmp (UuidText (Disk->DeviceUuid).Text, Live->Uuid.Text) == 0);
    }
  }

  return FALSE;
}

/** Sums up what changes whenever the superblock may have been written. **/
STATIC WORD
CountWrites (IN CONST LIVE_BACKING *Live)
{
  WORD Count;

  snprintf (
    Count.Text,
    sizeof (Count.Text),
    "%.40s %d %d %llu %s",
    Live->Uuid.Text,
    LiveIsAttached (Live),
    Live->Mode,
    SectorsChanged (Live->Name.Text),
    Live->Label);
  return Count;
}

STATIC BOOLEAN
PutMark (IN CONST LIVE_BACKING *Live, IN OUT BCACHE_MEMBER *Disk)
{
  BCACHE_MEMBER Detached = *Disk;

  if (LiveIsAttached (Live)) {
    return ((Disk->State == BcacheStateStale) && StateHas (StateMarked, Live->Name.Text)) ||
           MarkSet (Disk, BcacheStateStale, BCACHE_STAMP_RUNNING);
  }

  Detached.State = BcacheStateNone;
  memset (Detached.SetUuid, 0, BCACHE_UUID_SIZE);
  return MarkWrite (Disk, &Detached);
}

BOOLEAN
MarkRunning (IN CONST LIVE_BACKING *Live)
{
  CONST CHAR8 *Name = Live->Name.Text;
  WORD Writes = CountWrites (Live);
  LIVE_BACKING After;
  BCACHE_MEMBER Disk;
  FILE_DEVICE File;
  BOOLEAN Marked;

  // Nothing has been written since the last look, so a hard drive can stay asleep.
  if (CountersAreOn (Name) && (strcmp (StateRead (StateMarked, Name).Text, Writes.Text) == 0)) {
    return TRUE;
  }

  Marked =
    OpenByName (&File, Name, FILE_DEVICE_SHARED) && ReadAfterKernel (Live, &File, &Disk) && PutMark (Live, &Disk);
  FileDeviceClose (&File);

  // Somebody has just set writeback mode through sysfs, and our write may have landed after the kernel's.
  if (LiveBackingRead (Name, &After) && LiveWritesBack (&After)) {
    (VOID) MarkWriteback (&After);
    return FALSE;
  }

  if (Marked) {
    StateWrite (StateMarked, Name, Writes.Text);
  } else {
    StateRemove (StateMarked, Name);
  }

  return Marked;
}

BOOLEAN
MarkWriteback (IN CONST LIVE_BACKING *Live)
{
  INT64 Deadline = SystemMilliseconds () + LANDING_MILLISECONDS;
  BCACHE_MEMBER Disk;
  BCACHE_MEMBER Wanted;
  FILE_DEVICE File;
  BOOLEAN Done;

  StateRemove (StateMarked, Live->Name.Text);
  Done = OpenByName (&File, Live->Name.Text, FILE_DEVICE_SHARED) && (BcacheProbe (&File.Device, &Disk) == BcacheOk);
  if (Done && !LiveWritesBack (Live)) {
    Wanted = Disk;
    Wanted.State = BcacheStateClean;
    Wanted.Mode = BcacheModeWriteback;
    Done = MarkWrite (&Disk, &Wanted);
  } else if (Done && (Disk.State == BcacheStateStale)) {
    // The kernel changes between clean and dirty at any moment now, so only it can write the right one.
    Done = SettingRewriteSuperblock (Live);
    while (Done && (Disk.State == BcacheStateStale)) {
      Done = SystemPause (Deadline) && (BcacheProbe (&File.Device, &Disk) == BcacheOk);
    }

    Done = Done && KernelFlush (Live->Name.Text);
  }

  FileDeviceClose (&File);
  return Done;
}
