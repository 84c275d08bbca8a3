/** @file
  Hands members to the kernel's bcache driver, and takes them back. Members go by their kernel names.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_KERNEL_H_
#define RUNTIME_KERNEL_H_

#include <Base.h>

/** Tells whether the kernel holds a member. **/
BOOLEAN
KernelHolds (IN CONST CHAR8 *Member);

/** Registers a member unless the kernel holds it, and waits until it does. FALSE if the kernel refuses it. **/
BOOLEAN
KernelRegister (IN CONST CHAR8 *Member);

/** Stops a backing and its volume, and waits until the drive is free. **/
BOOLEAN
KernelStopBacking (IN CONST CHAR8 *Backing);

/** Stops a cache, and with it its volumes, and waits until the drive is free. **/
BOOLEAN
KernelStopCache (IN CONST CHAR8 *Cache);

/** Tells whether something has claimed a block device: a file system, swap, LVM, LUKS, RAID or bcache. **/
BOOLEAN
KernelIsBusy (IN CONST CHAR8 *Device);

/** Makes what was written to a block device durable. For a volume, that includes the cache's journal. **/
BOOLEAN
KernelFlush (IN CONST CHAR8 *Device);

/** Waits a while for a moment at which a volume has no write under way, and tells whether one came. **/
BOOLEAN
KernelAwaitWrites (IN CONST CHAR8 *Volume);

/** Makes udev look at a volume again, and so apply the owner's tuning. **/
VOID
KernelAnnounce (IN CONST CHAR8 *Volume);

#endif
