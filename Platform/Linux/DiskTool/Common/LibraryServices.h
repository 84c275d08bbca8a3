/** @file
  What BcacheLib and VolumeLib need from Linux: memory, random numbers, and a place to show progress.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef LIBRARY_SERVICES_H_
#define LIBRARY_SERVICES_H_

#include <Library/BcacheLib.h>

extern BCACHE_HOST gLibraryServices;

#endif
