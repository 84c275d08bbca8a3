/** @file
  What the service remembers of a volume from one boot to the next, in /var/lib/tiercache/service.

  Nothing here decides what happens to data, because the disk that holds it may be the one that fails.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_KEPT_H_
#define SYSTEM_KEPT_H_

#include "System/System.h"

// Each is a folder. The two about lost data have a line of offset and length for each range of the volume.
#define KEPT_ALERTS     "alerts"
#define KEPT_UNREADABLE "unreadable"
#define KEPT_GIVEN_UP   "data-lost"
#define KEPT_HEADERS    "headers"  ///< The checksum of each LUKS header on the volume, under a longer name.
#define KEPT_ERASING    "erasing"  ///< The cache is yet to be erased and attached again.
#define KEPT_UNERASED   "unerased" ///< The volume's former cache has not been erased.

/** Names a volume by the part of its backing's UUID that lasts when it runs without its cache. **/
WORD
KeptName (IN CONST CHAR8 *Uuid);

/** Returns a record's file. Name may be a pattern for SystemList(). **/
PATH
KeptPath (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name);

/** Replaces a record, whole and durably. **/
BOOLEAN
KeptWrite (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name, IN CONST VOID *Data, IN UINTN Size);

/** Removes the records that match a pattern. **/
VOID
KeptRemove (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Pattern);

#endif
