/** @file
  Hands members to the kernel's bcache driver, and takes them back.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Kernel.h"
#include "System/Activity.h"
#include "System/Settings.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define REGISTER_TRIES      2
#define CLAIM_MILLISECONDS  2000
#define STOP_MILLISECONDS   30000
#define WRITES_MILLISECONDS 10000

/// Replaying a full journal can take minutes.
#define START_MILLISECONDS 150000

BOOLEAN
KernelHolds (IN CONST CHAR8 *Member)
{
  return SystemHas (SystemPath (BLOCK_FOLDER "%s/bcache", Member));
}

BOOLEAN
KernelIsBusy (IN CONST CHAR8 *Device)
{
  int File = open (SystemPath ("/dev/%s", Device).Text, O_RDONLY | O_EXCL | O_CLOEXEC);

  if (File < 0) {
    return errno == EBUSY;
  }

  close (File);
  return FALSE;
}

/** udev claims a disk for a moment after it was written, and the kernel lets go of one in the background. **/
STATIC BOOLEAN
WaitUntilFree (IN CONST CHAR8 *Member, IN INT64 Milliseconds)
{
  INT64 Deadline = SystemMilliseconds () + Milliseconds;

  while (KernelHolds (Member) || KernelIsBusy (Member)) {
    if (!SystemPause (Deadline)) {
      return FALSE;
    }
  }

  return TRUE;
}

/**
  Reading either attribute waits for the lock under which the kernel finishes a registration.
  A cache that the kernel has given up on stays in sysfs a little longer, with its I/O disabled.
**/
STATIC BOOLEAN
IsRegistered (IN CONST CHAR8 *Member)
{
  return !SettingIs (Member, "state", "") || SettingIs (Member, "set/internal/io_disable", "0");
}

/** Some kernels register in the background. They keep the device claimed meanwhile. **/
STATIC VOID
WaitUntilRegistered (IN CONST CHAR8 *Member)
{
  INT64 Deadline = SystemMilliseconds () + START_MILLISECONDS;

  while (!IsRegistered (Member) && KernelIsBusy (Member) && SystemPause (Deadline)) {
  }
}

BOOLEAN
KernelRegister (IN CONST CHAR8 *Member)
{
  // udev can claim the device just after our look, and Linux 6.1 then gives the same error as for any other cause.
  for (UINTN Try = 0; (Try < REGISTER_TRIES) && !KernelHolds (Member); Try++) {
    if (
      WaitUntilFree (Member, CLAIM_MILLISECONDS) &&
      SystemWrite (SystemPath ("/sys/fs/bcache/register"), SystemPath ("/dev/%s", Member).Text)) {
      WaitUntilRegistered (Member);
      break;
    }
  }

  return IsRegistered (Member);
}

BOOLEAN
KernelStopBacking (IN CONST CHAR8 *Backing)
{
  return SettingWrite (Backing, "stop", "1") && WaitUntilFree (Backing, STOP_MILLISECONDS);
}

BOOLEAN
KernelStopCache (IN CONST CHAR8 *Cache)
{
  return SettingWrite (Cache, "set/stop", "1") && WaitUntilFree (Cache, STOP_MILLISECONDS);
}

BOOLEAN
KernelFlush (IN CONST CHAR8 *Device)
{
  int File = open (SystemPath ("/dev/%s", Device).Text, O_RDONLY | O_CLOEXEC);
  BOOLEAN Flushed;

  if (File < 0) {
    return FALSE;
  }

  Flushed = fsync (File) == 0;
  close (File);
  return Flushed;
}

BOOLEAN
KernelAwaitWrites (IN CONST CHAR8 *Volume)
{
  INT64 Deadline = SystemMilliseconds () + WRITES_MILLISECONDS;

  while (ActivityOf (Volume).WritesUnderWay != 0) {
    if (!SystemPause (Deadline)) {
      return FALSE;
    }
  }

  return TRUE;
}

VOID
KernelAnnounce (IN CONST CHAR8 *Volume)
{
  SystemWrite (SystemPath (BLOCK_FOLDER "%s/uevent", Volume), "change");
}
