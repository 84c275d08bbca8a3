/** @file
  The bcache members that Linux can see.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SCAN_H_
#define SCAN_H_

#include "Common/FileDevice.h"
#include "System/System.h"

#define SCAN_MAX_MEMBERS 128

/// It must start as zeros, and stay where it is in memory.
typedef struct {
  UINTN Count;
  BCACHE_MEMBER *List[SCAN_MAX_MEMBERS]; ///< For VolumeOpen().
  BCACHE_MEMBER Members[SCAN_MAX_MEMBERS];
  FILE_DEVICE Files[SCAN_MAX_MEMBERS];
} SCAN;

/** Forgets the last scan, and reads every block device's superblock. **/
VOID
ScanAll (IN OUT SCAN *Scan);

/** Returns the first member with a device UUID, or NULL. **/
BCACHE_MEMBER *
ScanFind (IN SCAN *Scan, IN CONST CHAR8 *Uuid);

/** Returns the cache of a backing's set, or NULL. **/
BCACHE_MEMBER *
ScanFindCache (IN SCAN *Scan, IN CONST BCACHE_MEMBER *Backing);

/** Tells whether another device could be taken for a member. **/
BOOLEAN
ScanHasClone (IN CONST SCAN *Scan, IN CONST BCACHE_MEMBER *Member);

/** Returns a member's name in /dev and in sysfs. **/
WORD
MemberName (IN CONST BCACHE_MEMBER *Member);

#endif
