/** @file
  Who is using a target, and how to make Linux's bcache let go of it.

  udev registers every bcache member that it sees, so even an unused volume is busy until it is stopped.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef USERS_H_
#define USERS_H_

#include "System/Target.h"

/** Tells whether Linux's bcache holds the target. **/
BOOLEAN
UsersIncludeBcache (IN CONST TARGET *Target OPTIONAL);

/** Gives the node of the volume that Linux runs on a backing. FALSE where it runs none. **/
BOOLEAN
UsersFindVolume (IN CONST TARGET *Backing, OUT PATH *Node);

/** Returns the kernel's name of the cache that Linux has attached to a backing, or nothing. **/
WORD
UsersFindCache (IN CONST TARGET *Backing);

/** Refuses an image that a loop device is attached to. **/
BOOLEAN
UsersCheckNoLoopDevice (IN CONST CHAR8 *Image);

/** Refuses a target that anything but an unused volume holds. **/
BOOLEAN
UsersCheckIdle (IN CONST TARGET *Target OPTIONAL);

/** Refuses a running cache that serves anything but Backing. **/
BOOLEAN
UsersCheckCacheUnshared (IN CONST TARGET *Cache OPTIONAL, IN CONST TARGET *Backing);

/** Refuses to give up a backing's dirty data while Linux has its cache, unless that is Cache. **/
BOOLEAN
UsersCheckCacheNamed (IN CONST TARGET *Cache OPTIONAL, IN CONST TARGET *Backing);

/** Stops an idle volume and its cache, and waits until both are free. **/
BOOLEAN
UsersStop (IN CONST TARGET *Cache OPTIONAL, IN CONST TARGET *Backing);

#endif
