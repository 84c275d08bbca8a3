/** @file
  The one locking rule: a member has one writer or any number of readers. A command that cannot have its
  lock refuses at once.

  A block device is locked by opening it with O_EXCL, which also keeps a second reader out. An image file is locked
  here, in the way that QEMU honours.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef LOCK_H_
#define LOCK_H_

#include <Base.h>

typedef enum {
  LockToRead,
  LockToWrite,
  LockToRehearse ///< For a dry run: fails where LockToWrite would, and then locks to read.
} LOCK_KIND;

/** Locks an image until it is closed, or leaves a refusal. On a file system without locks, it succeeds. **/
BOOLEAN
LockImage (IN int Descriptor, IN CONST CHAR8 *Name, IN LOCK_KIND Kind);

#endif
