/** @file
  Tells whether the root file system is on a volume that could not start.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_ROOT_H_
#define BOOT_ROOT_H_

#include <Base.h>

/**
  Returns TRUE only where that is known. In doubt the boot must go on, because the root may be on a
  slow disk that has yet to appear, such as a rescue stick.
**/
BOOLEAN RootIsBlocked (VOID);

/** Tells whether the root is known to need no volume that has a problem. In doubt, it says no. **/
BOOLEAN RootIsElsewhere (VOID);

#endif
