/** @file
  The subcommands that the initramfs and udev run to start volumes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Assembly.h"
#include "Commands/Commands.h"
#include "Runtime/Guard.h"
#include "Runtime/Kernel.h"
#include "Boot/Problem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define POLL_MICROSECONDS 200000

STATIC HAND_OFF_TABLE mTable;
STATIC SCAN mScan;

STATIC BCACHE_MEMBER *
Find (IN CONST HAND_OFF_MEMBER *Member)
{
  return ScanFind (&mScan, HandOffCurrentUuid (Member).Text);
}

STATIC BOOLEAN
AllHaveArrived (VOID)
{
  for (CONST HAND_OFF_VOLUME *Entry = mTable.Volumes; Entry < mTable.Volumes + mTable.VolumeCount; Entry++) {
    if (
      AssemblyIsPending (Entry) &&
      ((Find (&Entry->Backing) == NULL) || (HandOffHas (&Entry->Cache) && (Find (&Entry->Cache) == NULL)))) {
      return FALSE;
    }
  }

  return TRUE;
}

STATIC INT64
Milliseconds (VOID)
{
  struct timespec Now;

  clock_gettime (CLOCK_MONOTONIC, &Now);
  return (INT64)Now.tv_sec * 1000 + Now.tv_nsec / 1000000;
}

STATIC VOID
WaitForMembers (IN INT64 Seconds)
{
  INT64 Deadline = Milliseconds () + Seconds * 1000;

  for (ScanAll (&mScan); !AllHaveArrived () && (Milliseconds () < Deadline); ScanAll (&mScan)) {
    usleep (POLL_MICROSECONDS);
  }
}

int
StartCommand (int Count, char **Arguments)
{
  BOOLEAN Converted = SystemHas (SystemPath (STATE_FOLDER "converted"));
  HAND_OFF_STATUS Status;
  BCACHE_MEMBER *Backing;
  CHAR8 *End;
  INT64 Seconds;

  if ((Count != 3) || (strcmp (Arguments[1], "--wait") != 0)) {
    return ShowUsage ();
  }

  Seconds = strtoll (Arguments[2], &End, 10);
  if ((End == Arguments[2]) || (*End != '\0') || (Seconds < 0) || (Seconds > MAX_UINT16)) {
    return ShowUsage ();
  }

  Status = HandOffLoad (NULL, &mTable);
  if ((Status != HandOffOk) && (Status != HandOffAbsent)) {
    printf ("TierCache: %s\n", HandOffStatusText (Status));
  }

  if (mTable.VolumeCount == 0) {
    return 0;
  }

  SystemLock ();
  WaitForMembers (Converted ? 0 : Seconds);
  for (CONST HAND_OFF_VOLUME *Entry = mTable.Volumes; Entry < mTable.Volumes + mTable.VolumeCount; Entry++) {
    if (!AssemblyIsPending (Entry)) {
      continue;
    }

    Backing = Find (&Entry->Backing);
    if (Backing != NULL) {
      AssemblyStart (Entry, &mScan, Backing);
    } else if (!Converted) {
      ProblemRecord (
        Entry,
        NULL,
        "%s: Linux does not see the backing drive (%s %s), though firmware did. "
        "Add its driver to the initramfs, or boot with tiercache.wait=60 if it is slow.",
        Entry->Name,
        Entry->Backing.Model,
        Entry->Backing.Serial);
    }

    ProblemShow ();
  }

  GuardAll ();
  return 0;
}

/** Reads one device's superblock. It stays open until exit. **/
STATIC BOOLEAN
ProbeOne (IN CONST CHAR8 *Device, OUT BCACHE_MEMBER *Member)
{
  STATIC FILE_DEVICE File;
  WORD Name = DeviceName (Device);

  if (!FileDeviceOpen (&File, SystemPath ("/dev/%s", Name.Text).Text, FILE_DEVICE_SHARED)) {
    return FALSE;
  }

  snprintf (File.Name, sizeof (File.Name), "/dev/%.64s", Name.Text);
  BcacheProbe (&File.Device, Member);
  return TRUE;
}

/** Tries the pending volumes that a device belongs to, and tells whether there are any. **/
STATIC BOOLEAN
StartVolumesOf (IN CONST BCACHE_MEMBER *Member)
{
  BOOLEAN IsCache = Member->Role == BcacheRoleCache;
  BOOLEAN Claimed = FALSE;
  BCACHE_MEMBER *Backing;

  for (CONST HAND_OFF_VOLUME *Entry = mTable.Volumes; Entry < mTable.Volumes + mTable.VolumeCount; Entry++) {
    if (
      !AssemblyIsPending (Entry) ||
      (IsCache ? (memcmp (Entry->SetUuid, Member->SetUuid, BCACHE_UUID_SIZE) != 0)
               : (strcmp (HandOffCurrentUuid (&Entry->Backing).Text, UuidText (Member->DeviceUuid).Text) != 0))) {
      continue;
    }

    ScanAll (&mScan);
    Backing = Find (&Entry->Backing);
    if (Backing != NULL) {
      AssemblyStart (Entry, &mScan, Backing);
    }

    Claimed = Claimed || (Backing != NULL) || AssemblyIsForbidden (Entry);
  }

  return Claimed;
}

int
RegisterCommand (int Count, char **Arguments)
{
  BCACHE_MEMBER Member;
  glob_t Lower;
  BOOLEAN Stacked;

  if (Count != 2) {
    return ShowUsage ();
  }

  SystemLock ();
  if (!ProbeOne (Arguments[1], &Member)) {
    return EXIT_REFUSED;
  }

  if (Member.Status == BcacheNotBcache) {
    Complain ("%s is not a bcache member.", Arguments[1]);
    return EXIT_REFUSED;
  }

  // Firmware cannot have judged a backing on RAID or LVM, even where it saw the same superblock on a disk below.
  Lower = SystemList (SystemPath (BLOCK_FOLDER "%s/slaves/*", MemberName (&Member).Text));
  Stacked = (Lower.gl_pathc > 0) && (Member.Role != BcacheRoleCache);
  globfree (&Lower);

  HandOffLoad (NULL, &mTable);
  if ((Stacked || !StartVolumesOf (&Member)) && !AssemblyRejected (&Member)) {
    KernelRegister (&Member);
  }

  GuardAll ();
  return 0;
}

int
RunUncachedCommand (int Count, char **Arguments)
{
  BOOLEAN Accepted = (Count == 3) && (strcmp (Arguments[1], "--accept-loss") == 0);
  CONST CHAR8 *Device = Arguments[Count - 1];
  BCACHE_MEMBER Backing;

  if ((Count != 2) && !Accepted) {
    return ShowUsage ();
  }

  SystemLock ();
  if (!ProbeOne (Device, &Backing)) {
    return EXIT_REFUSED;
  }

  if ((Backing.Status != BcacheOk) || (Backing.Role != BcacheRoleBacking)) {
    Complain ("%s is not a backing drive. Name the slow member of the volume.", Device);
  } else if (Backing.State == BcacheStateDirty) {
    Complain (
      "%s is dirty: the newest data is only in its cache. Reconnect that, or use 'tiercache export --salvage'.",
      Device);
  } else if (Backing.State != BcacheStateClean) {
    printf ("%s already runs without a cache.\n", Device);
    return 0;
  } else if ((Backing.Mode == BcacheModeWriteback) && !Accepted) {
    Complain (
      "%s is in writeback mode, so its last writes may be only in the cache. To give them up, add --accept-loss.",
      Device);
  } else if (KernelHas (&Backing)) {
    Complain (
      "Linux holds %s. If it only waits for its cache, write 1 to " BLOCK_FOLDER "%s/bcache/stop first.",
      Device,
      MemberName (&Backing).Text);
  } else if (!KernelMarkStale (&Backing)) {
    Complain ("%s could not be marked stale. Check that drive.", Device);
  } else {
    printf ("%s no longer needs its cache. In the initramfs, type 'exit' to go on.\n", Device);
    return 0;
  }

  return EXIT_REFUSED;
}
