/** @file
  Names what keeps a block device busy, and the commands that release it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_HOLDERS_H_
#define SYSTEM_HOLDERS_H_

#include <Base.h>

/**
  Leaves the refusal for a busy drive, and returns FALSE.

  @param[in] Path  The drive, as the user named it.
  @param[in] Name  The kernel's name of what is busy: the drive, or the volume on it.
**/
BOOLEAN
HoldersRefuse (IN CONST CHAR8 *Path, IN CONST CHAR8 *Name);

/** Tells whether a program has a device, or one above it, open. It need not have claimed it. **/
BOOLEAN
HoldersAnyProgram (IN CONST CHAR8 *Name);

/** Returns what a proposed command must start with, in the shell from which this program was run. **/
CONST CHAR8 *HoldersSudo (VOID);

#endif
