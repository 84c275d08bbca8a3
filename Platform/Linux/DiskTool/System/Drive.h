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

// Bits of NVMe's critical warning.
#define WARNING_TEMPERATURE 0x02U
#define WARNING_RELIABILITY 0x04U
#define WARNING_READ_ONLY   0x08U

typedef struct {
  BOOLEAN HasWear;
  UINT8 WearPercent;
  UINT8 CriticalWarning; ///< One bit for each cause. An ATA drive that foresees its failure gets WARNING_RELIABILITY.
} DRIVE_HEALTH;

/** Returns WriteCacheOff also for a drive that has no volatile cache. **/
WRITE_CACHE
DriveWriteCache (IN CONST CHAR8 *Disk);

/**
  Flushes, switches the write cache, and tells whether the drive then says so. A reset undoes that, except on a SCSI
  drive that saves its settings.

  It refuses to turn on the cache of a drive that Linux has stopped flushing, such as a virtio drive.
**/
BOOLEAN
DriveSetWriteCache (IN CONST CHAR8 *Disk, IN WRITE_CACHE Wanted);

/** Reads an NVMe drive's health log, or an ATA drive's SMART status. The second can wake a hard drive. **/
BOOLEAN
DriveHealth (IN CONST CHAR8 *Disk, OUT DRIVE_HEALTH *Health);

#endif
