/** @file
  Notices when a LUKS header on a volume changes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Luks.h"
#include "Service/Renew.h"
#include "Service/Steer.h"
#include "System/Kept.h"

#include <Library/Crc64Lib.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/// cryptsetup opens a device several times for one change, and a change of passphrase is two.
#define QUIET_MILLISECONDS 2000

/// Has all of LUKS1's key slots but their material, and LUKS2's count of changes and checksum.
#define HEADER_SIZE SIZE_4KB
#define LUKS_MAGIC  "LUKS\xBA\xBE"

STATIC int mEvents = -1;
STATIC INT64 mDue;

int
LuksOpen (VOID)
{
  mEvents = inotify_init1 (IN_NONBLOCK | IN_CLOEXEC);
  inotify_add_watch (mEvents, SystemPath ("/dev").Text, IN_CREATE);
  LuksPutOff (FALSE);
  return mEvents;
}

/** A header may have to come from a hard drive, which a new mouse in /dev should not wake. **/
STATIC BOOLEAN
MayChangeHeaders (IN CONST struct inotify_event *Event)
{
  struct stat Status;

  return ((Event->mask & IN_CREATE) == 0) ||
         ((stat (SystemPath ("/dev/%s", Event->name).Text, &Status) == 0) && S_ISBLK (Status.st_mode));
}

INT64
LuksDue (VOID)
{
  _Alignas(struct inotify_event) CHAR8 Events[SIZE_4KB];
  ssize_t Size;

  while ((Size = read (mEvents, Events, sizeof (Events))) > 0) {
    for (CONST CHAR8 *Next = Events; Next < Events + Size;) {
      CONST struct inotify_event *Event = (CONST VOID *)Next;

      if (MayChangeHeaders (Event)) {
        LuksPutOff (FALSE);
      }

      Next += sizeof (*Event) + Event->len;
    }
  }

  return mDue;
}

VOID
LuksPutOff (IN BOOLEAN Done)
{
  mDue = Done ? INT64_MAX : SystemMilliseconds () + QUIET_MILLISECONDS;
}

/** Sets Digest to nothing for a device without a header. FileDeviceOpen() would empty its page cache. **/
STATIC BOOLEAN
ReadDigest (IN CONST CHAR8 *Name, OUT WORD *Digest)
{
  STATIC UINT8 Header[HEADER_SIZE] __attribute__ ((aligned (SIZE_4KB)));
  BOOLEAN Read;
  int File;

  // A file system or cryptsetup may be writing this block. On RAID it can come from any of several volumes.
  // Both calls wait for a lock, whose holder may be waiting for the device to be closed.
  SteerPassAll (TRUE);
  File = open (SystemPath ("/dev/%s", Name).Text, O_RDONLY | O_DIRECT | O_CLOEXEC);
  Read = (File >= 0) && (read (File, Header, sizeof (Header)) == sizeof (Header));
  if (File >= 0) {
    close (File);
  }

  SteerPassAll (FALSE);

  Digest->Text[0] = '\0';
  if (Read && (memcmp (Header, LUKS_MAGIC, strlen (LUKS_MAGIC)) == 0)) {
    snprintf (Digest->Text, sizeof (Digest->Text), "%016llx", Crc64Update (0, Header, sizeof (Header)));
  }

  return Read;
}

/** Names a device by what lasts across boots: a mapping's or an array's UUID, and a partition's start. **/
STATIC WORD
RecordName (IN CONST LIVE_BACKING *Live, IN CONST CHAR8 *Name)
{
  WORD Disk = DiskOf (Name);
  WORD Mapping = SystemRead (SystemPath (BLOCK_FOLDER "%s/dm/uuid", Disk.Text));
  WORD Array = SystemRead (SystemPath (BLOCK_FOLDER "%s/md/uuid", Disk.Text));
  WORD Record;

  Mapping = (Mapping.Text[0] != '\0') ? Mapping : SystemRead (SystemPath (BLOCK_FOLDER "%s/dm/name", Disk.Text));
  snprintf (
    Record.Text,
    sizeof (Record.Text),
    "%.64s.%llx.%llu",
    KeptName (Live->Uuid.Text).Text,
    Crc64Update (Crc64Update (0, Mapping.Text, strlen (Mapping.Text)), Array.Text, strlen (Array.Text)),
    SystemNumber (SystemPath (BLOCK_FOLDER "%s/start", Name)));
  return Record;
}

STATIC VOID
CompareOne (IN CONST LIVE_BACKING *Live, IN CONST CHAR8 *Name, IN BOOLEAN SeenBefore)
{
  WORD Record = RecordName (Live, Name);
  WORD Digest;

  inotify_add_watch (mEvents, SystemPath ("/dev/%s", Name).Text, IN_CLOSE_WRITE);

  // A new header counts too: it may have had other key slots since the last look. The order goes first, for a cut.
  if (
    ReadDigest (Name, &Digest) && !SystemHolds (KeptPath (KEPT_HEADERS, Record.Text), Digest.Text) &&
    (!SeenBefore || RenewOrder (Live))) {
    KeptWrite (KEPT_HEADERS, Record.Text, Digest.Text, strlen (Digest.Text));
  }
}

/** Goes up through partitions, LVM and RAID. What lies inside an open LUKS device is encrypted in the cache. **/
STATIC VOID
CompareFrom (IN CONST LIVE_BACKING *Live, IN CONST CHAR8 *Name, IN BOOLEAN SeenBefore)
{
  glob_t Partitions;
  glob_t Holders;

  if (
    (strncmp (SystemRead (SystemPath (BLOCK_FOLDER "%s/dm/uuid", Name)).Text, "CRYPT-", strlen ("CRYPT-")) == 0) ||
    SystemHolds (SystemPath (BLOCK_FOLDER "%s/dm/suspended", Name), "1")) {
    return;
  }

  CompareOne (Live, Name, SeenBefore);
  Partitions = SystemList (SystemPath (BLOCK_FOLDER "%s/%s*/partition", Name, Name));
  for (UINTN Index = 0; Index < Partitions.gl_pathc; Index++) {
    CompareFrom (Live, PathPart (Partitions.gl_pathv[Index], 1).Text, SeenBefore);
  }

  Holders = SystemList (SystemPath (BLOCK_FOLDER "%s/holders/*", Name));
  for (UINTN Index = 0; Index < Holders.gl_pathc; Index++) {
    CompareFrom (Live, PathPart (Holders.gl_pathv[Index], 0).Text, SeenBefore);
  }

  globfree (&Partitions);
  globfree (&Holders);
}

VOID
LuksCompare (IN CONST LIVE_BACKING *Live)
{
  WORD Volume = KeptName (Live->Uuid.Text);
  BOOLEAN SeenBefore = SystemHas (KeptPath (KEPT_HEADERS, Volume.Text));

  CompareFrom (Live, Live->Volume.Text, SeenBefore);
  if (!SeenBefore) {
    KeptWrite (KEPT_HEADERS, Volume.Text, "", 0);
  }
}
