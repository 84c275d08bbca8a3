/** @file
  Locks image files against other jobs, exports and virtual machines.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Lock.h"
#include "Common/Refusal.h"

#include <errno.h>
#include <fcntl.h>

// QEMU takes only read locks. One on the first of these bytes says "I write", and on the second, "nobody may write".
#define QEMU_WRITES        101
#define QEMU_FORBIDS_WRITE 201

#define WHOLE_FILE 0

STATIC BOOLEAN
Take (IN int Descriptor, IN short Type, IN off_t Start, IN off_t Length)
{
  struct flock Lock = { .l_type = Type, .l_whence = SEEK_SET, .l_start = Start, .l_len = Length };

  return (fcntl (Descriptor, F_OFD_SETLK, &Lock) == 0) || ((errno != EAGAIN) && (errno != EACCES));
}

STATIC BOOLEAN
IsFree (IN int Descriptor, IN short Type, IN off_t Start, IN off_t Length)
{
  struct flock Lock = { .l_type = Type, .l_whence = SEEK_SET, .l_start = Start, .l_len = Length };

  return (fcntl (Descriptor, F_OFD_GETLK, &Lock) != 0) || (Lock.l_type == F_UNLCK);
}

BOOLEAN
LockImage (IN int Descriptor, IN CONST CHAR8 *Name, IN LOCK_KIND Kind)
{
  BOOLEAN Locked;

  if (Kind == LockToWrite) {
    Locked = Take (Descriptor, F_WRLCK, 0, WHOLE_FILE);
  } else {
    Locked = Take (Descriptor, F_RDLCK, QEMU_FORBIDS_WRITE, 1) && IsFree (Descriptor, F_WRLCK, QEMU_WRITES, 1) &&
             IsFree (Descriptor, (Kind == LockToRehearse) ? F_WRLCK : F_RDLCK, 0, WHOLE_FILE);
  }

  return Locked ||
         REFUSE ("%s is busy: another program, such as a virtual machine, has it locked. Stop that first.", Name);
}
