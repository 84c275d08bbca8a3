/** @file
  A job left for the initramfs of the next boot.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Request.h"
#include "Common/Refusal.h"
#include "System/System.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define VARIABLE_PATH                                                                                                  \
  SystemPath ("/sys/firmware/efi/efivars/TierCacheRequest-b3a6e0d4-52c7-4e19-8f3b-6a90d17c24e5").Text

/// Non-volatile, with boot-time and run-time access. efivarfs puts these before the data.
STATIC CONST UINT32 mAttributes = 0x7;

#define VARIABLE_SIZE (sizeof (mAttributes) + sizeof (REQUEST))

STATIC BOOLEAN
IsTerminated (IN CONST DRIVE_IDENTITY *Identity)
{
  return Identity->Serial[sizeof (Identity->Serial) - 1] == '\0';
}

REQUEST_STATUS
RequestLoad (OUT REQUEST *Request)
{
  UINT8 Variable[VARIABLE_SIZE + 1] = { 0 };
  int File = open (VARIABLE_PATH, O_RDONLY | O_CLOEXEC);
  ssize_t Length;

  if (File < 0) {
    return RequestAbsent;
  }

  Length = read (File, Variable, sizeof (Variable));
  close (File);
  memcpy (Request, Variable + sizeof (mAttributes), sizeof (*Request));
  if (
    (Length != VARIABLE_SIZE) || (Request->Version != REQUEST_VERSION) || (Request->Kind == JobCreate) ||
    (Request->Kind > JobAttach) || !IsTerminated (&Request->Backing) || !IsTerminated (&Request->Cache) ||
    (Request->Backing.DriveSize == 0) || ((Request->Cache.DriveSize == 0) && (Request->Kind != JobDisable))) {
    return RequestUnintelligible;
  }

  // The first release could store a request to enable without this.
  Request->NeedsDriver = Request->Kind == JobEnable;
  return RequestFound;
}

/** efivarfs makes every variable that it does not know immutable. A failure here shows in the change that follows. **/
STATIC VOID
AllowChange (VOID)
{
  int File = open (VARIABLE_PATH, O_RDONLY | O_CLOEXEC);
  int Flags = 0;

  if (File >= 0) {
    ioctl (File, FS_IOC_SETFLAGS, &Flags);
    close (File);
  }
}

BOOLEAN
RequestStore (IN CONST REQUEST *Request)
{
  UINT8 Variable[VARIABLE_SIZE];
  int File;
  BOOLEAN Stored;

  memcpy (Variable, &mAttributes, sizeof (mAttributes));
  memcpy (Variable + sizeof (mAttributes), Request, sizeof (*Request));
  AllowChange ();
  File = open (VARIABLE_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
  Stored = (File >= 0) && (write (File, Variable, sizeof (Variable)) == (ssize_t)sizeof (Variable));
  if (!Stored) {
    RefusalSet (
      "The request cannot be stored in a firmware variable: %s. Mount efivarfs read-write, or run the command from a "
      "live USB.",
      strerror (errno));
  }

  if (File >= 0) {
    close (File);
  }

  return Stored;
}

BOOLEAN
RequestRemove (VOID)
{
  AllowChange ();
  return (unlink (VARIABLE_PATH) == 0) || (errno == ENOENT) ||
         REFUSE ("%s cannot be removed: %s. Mount efivarfs read-write.", VARIABLE_PATH, strerror (errno));
}
