/** @file
  Asks a drive itself about its volatile write cache and its health.

  Drives are whole disks, by their kernel names.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef DRIVE_H_
#define DRIVE_H_

#include <Base.h>

typedef enum {
  WriteCacheUnknown,
  WriteCacheOff,
  WriteCacheOn
} WRITE_CACHE;

typedef struct {
  UINT8 WearPercent;
  UINT8 CriticalWarning; ///< One bit for each cause, as in the health log.
} DRIVE_HEALTH;

/** Returns WriteCacheOff also for a drive that has no volatile cache. **/
WRITE_CACHE
DriveWriteCache (IN CONST CHAR8 *Disk);

/** Flushes, switches the write cache until the drive's next reset, and tells whether the drive then says so. **/
BOOLEAN
DriveSetWriteCache (IN CONST CHAR8 *Disk, IN WRITE_CACHE Wanted);

/** Reads an NVMe drive's health log. **/
BOOLEAN
DriveHealth (IN CONST CHAR8 *Disk, OUT DRIVE_HEALTH *Health);

#endif
