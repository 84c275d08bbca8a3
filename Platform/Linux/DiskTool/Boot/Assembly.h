/** @file
  Starts a volume from the firmware's table, where Linux's view allows it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef ASSEMBLY_H_
#define ASSEMBLY_H_

#include "System/Scan.h"
#include "System/Table.h"

/** Tells whether an entry has a backing that has not yet run at this boot. After that it is the kernel's. **/
BOOLEAN
AssemblyIsPending (IN CONST HAND_OFF_VOLUME *Entry);

/** Tells whether firmware showed the volume only for reading, so that Linux must not touch it. **/
BOOLEAN
AssemblyIsForbidden (IN CONST HAND_OFF_VOLUME *Entry);

/** Tells whether a cache was found damaged at this boot. **/
BOOLEAN
AssemblyRejected (IN CONST BCACHE_MEMBER *Cache);

/** Starts a pending volume or records its problem. It may be tried again. **/
VOID
AssemblyStart (IN CONST HAND_OFF_VOLUME *Entry, IN OUT SCAN *Scan, IN OUT BCACHE_MEMBER *Backing);

#endif
