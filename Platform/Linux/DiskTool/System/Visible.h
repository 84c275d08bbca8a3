/** @file
  The bcache members that Linux can see, open for reading.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_VISIBLE_H_
#define SYSTEM_VISIBLE_H_

#include "Common/FileDevice.h"
#include "System/System.h"

#define MAX_VISIBLE_MEMBERS 128

/// It must start as zeros, and stay where it is in memory.
typedef struct {
  UINTN Count;
  BCACHE_MEMBER *List[MAX_VISIBLE_MEMBERS];
  BCACHE_MEMBER Members[MAX_VISIBLE_MEMBERS];
  FILE_DEVICE Files[MAX_VISIBLE_MEMBERS];
} VISIBLE;

/** Returns a device's member, which is added if it is new. NULL, with a refusal, for any other device. **/
BCACHE_MEMBER *
VisibleAdd (IN OUT VISIBLE *Visible, IN CONST CHAR8 *Name);

/** Forgets what was seen, and reads every block device's superblock. **/
VOID
VisibleAddAll (IN OUT VISIBLE *Visible);

/** Closes and forgets every member. **/
VOID
VisibleClose (IN OUT VISIBLE *Visible);

/** Returns the first member with a device UUID, or NULL. **/
BCACHE_MEMBER *
VisibleFind (IN VISIBLE *Visible, IN CONST CHAR8 *Uuid);

/** Opens a block device by its kernel name, past the page cache, which bcache does not keep up to date. **/
BOOLEAN
OpenByName (OUT FILE_DEVICE *File, IN CONST CHAR8 *Name, IN UINT32 Flags);

/** Returns a member's name in /dev and in sysfs. **/
WORD
MemberName (IN CONST BCACHE_MEMBER *Member);

#endif
