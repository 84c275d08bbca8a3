/** @file
  Members on LUKS, LVM, md or multipath, which only Linux can put together.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_STACKED_H_
#define BOOT_STACKED_H_

#include "System/Visible.h"

/** Tells whether a member lies on other block devices. **/
BOOLEAN
StackedIsOnOthers (IN CONST BCACHE_MEMBER *Member);

/** Tells whether udev has given a member's drive to multipath, whose own device is the one to register. **/
BOOLEAN
StackedIsPath (IN CONST BCACHE_MEMBER *Member);

/** Tells whether a set had a stacked member when the initramfs was built, or has a multipath member now. **/
BOOLEAN
StackedHasSet (IN CONST VISIBLE *Visible, IN CONST UINT8 *SetUuid);

/** Tells whether any device is part of LUKS, LVM or md, inside which a member may yet appear. **/
BOOLEAN StackedMayHideMembers (VOID);

#endif
