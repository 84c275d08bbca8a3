/** @file
  TierCache's step in the initramfs: after the drivers are loaded, and before anything is unlocked or mounted.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_INITRAMFS_H_
#define BOOT_INITRAMFS_H_

#include <Base.h>

/**
  Carries out a stored request, starts the volumes that firmware listed, and then lets udev register the rest.
  Fails, with a refusal, only where the root cannot start. It may be run again once the cause is mended.
**/
BOOLEAN InitramfsStart (VOID);

#endif
