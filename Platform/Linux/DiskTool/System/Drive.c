/** @file
  Asks a drive itself about its volatile write cache and its health.

  queue/write_cache is no use here: it holds only the kernel's belief, and writing it stops flushes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Drive.h"
#include "System/System.h"

#include <fcntl.h>
#include <linux/hdreg.h>
#include <linux/nvme_ioctl.h>
#include <scsi/sg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define NVME_GET_LOG_PAGE        0x02
#define NVME_IDENTIFY            0x06
#define NVME_SET_FEATURES        0x09
#define NVME_GET_FEATURES        0x0A
#define NVME_IDENTIFY_CONTROLLER 1
#define NVME_IDENTIFY_VWC        525
#define NVME_FEATURE_WRITE_CACHE 6
#define NVME_LOG_HEALTH          2
#define NVME_HEALTH_WARNING      0
#define NVME_HEALTH_WEAR         5

#define ATA_IDENTIFY           0xEC
#define ATA_SET_FEATURES       0xEF
#define ATA_WRITE_CACHE_ON     0x02
#define ATA_WRITE_CACHE_OFF    0x82
#define ATA_WORD_ENABLED       85
#define ATA_WORD_ENABLED_VALID 87
#define ATA_BIT_WRITE_CACHE    0x20

// SMART's commands carry one signature. A drive answers with the same, or with another if it foresees its failure.
#define ATA_SMART         0xB0
#define ATA_SMART_STATUS  0xDA
#define ATA_SMART_GOOD    0xC24F
#define ATA_SMART_FAILING 0x2CF4

#define SCSI_MODE_SENSE_6    0x1A
#define SCSI_MODE_SENSE_10   0x5A
#define SCSI_NO_DESCRIPTORS  0x08
#define SCSI_PAGE_MASK       0x3F
#define SCSI_PAGE_CACHING    0x08
#define SCSI_BIT_WRITE_CACHE 0x04
#define SCSI_MILLISECONDS    30000

/// The argument of HDIO_DRIVE_CMD.
typedef struct {
  UINT8 Command;
  UINT8 Number;
  UINT8 Feature;
  UINT8 Sectors;
  UINT16 Words[256];
} ATA_REQUEST;

STATIC int
OpenDisk (IN CONST CHAR8 *Disk)
{
  return open (SystemPath ("/dev/%s", Disk).Text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

STATIC BOOLEAN
IsNvme (IN CONST CHAR8 *Disk)
{
  return strncmp (Disk, "nvme", 4) == 0;
}

/** SATA and USB drives are SCSI drives to Linux. **/
STATIC BOOLEAN
IsScsi (IN CONST CHAR8 *Disk)
{
  return SystemHas (SystemPath (BLOCK_FOLDER "%s/device/scsi_disk", Disk));
}

STATIC BOOLEAN
IsAta (IN CONST CHAR8 *Disk)
{
  return strncmp (SystemRead (SystemPath (BLOCK_FOLDER "%s/device/vendor", Disk)).Text, "ATA ", 4) == 0;
}

STATIC WRITE_CACHE
NvmeWriteCache (IN int File)
{
  UINT8 Data[SIZE_4KB] = { 0 };
  struct nvme_admin_cmd Get = { .opcode = NVME_GET_FEATURES, .cdw10 = NVME_FEATURE_WRITE_CACHE };
  struct nvme_admin_cmd Identify = {
    .opcode = NVME_IDENTIFY,
    .addr = (UINTN)Data,
    .data_len = sizeof (Data),
    .cdw10 = NVME_IDENTIFY_CONTROLLER,
  };

  if (ioctl (File, NVME_IOCTL_ADMIN_CMD, &Identify) != 0) {
    return WriteCacheUnknown;
  }

  if ((Data[NVME_IDENTIFY_VWC] & 1) == 0) {
    return WriteCacheOff;
  }

  if (ioctl (File, NVME_IOCTL_ADMIN_CMD, &Get) != 0) {
    return WriteCacheUnknown;
  }

  return ((Get.result & 1) != 0) ? WriteCacheOn : WriteCacheOff;
}

STATIC WRITE_CACHE
AtaWriteCache (IN int File)
{
  ATA_REQUEST Identify = { .Command = ATA_IDENTIFY, .Sectors = 1 };

  // The top bits of the second word are 01 where the first means something.
  if ((ioctl (File, HDIO_DRIVE_CMD, &Identify) != 0) || ((Identify.Words[ATA_WORD_ENABLED_VALID] >> 14) != 1)) {
    return WriteCacheUnknown;
  }

  return ((Identify.Words[ATA_WORD_ENABLED] & ATA_BIT_WRITE_CACHE) != 0) ? WriteCacheOn : WriteCacheOff;
}

/** Reads the caching mode page. Most USB drives know only the long command, and a few drives only the short one. **/
STATIC WRITE_CACHE
ScsiWriteCache (IN int File, IN BOOLEAN Long)
{
  UINT8 Data[192] = { 0 };
  UINT8 Command[10] = { Long ? SCSI_MODE_SENSE_10 : SCSI_MODE_SENSE_6, SCSI_NO_DESCRIPTORS, SCSI_PAGE_CACHING };
  UINTN Page;
  sg_io_hdr_t Request = {
    .interface_id = 'S',
    .dxfer_direction = SG_DXFER_FROM_DEV,
    .cmd_len = Long ? 10 : 6,
    .cmdp = Command,
    .dxfer_len = sizeof (Data),
    .dxferp = Data,
    .timeout = SCSI_MILLISECONDS,
  };

  Command[Long ? 8 : 4] = sizeof (Data);
  if ((ioctl (File, SG_IO, &Request) != 0) || ((Request.info & SG_INFO_OK_MASK) != SG_INFO_OK)) {
    return WriteCacheUnknown;
  }

  // The page follows the header and any block descriptors, whose length ends the header.
  Page = Long ? 8U + (Data[6] << 8U) + Data[7] : 4U + Data[3];
  if ((Page + 2 >= sizeof (Data)) || ((Data[Page] & SCSI_PAGE_MASK) != SCSI_PAGE_CACHING)) {
    return WriteCacheUnknown;
  }

  return ((Data[Page + 2] & SCSI_BIT_WRITE_CACHE) != 0) ? WriteCacheOn : WriteCacheOff;
}

/** SCSI and virtio drivers pass this attribute on to the drive. **/
STATIC PATH
CacheTypePath (IN CONST CHAR8 *Disk)
{
  PATH Path = SystemPath (BLOCK_FOLDER "%s/cache_type", Disk);
  glob_t List = SystemList (SystemPath (BLOCK_FOLDER "%s/device/scsi_disk/*", Disk));

  if (List.gl_pathc > 0) {
    Path = SystemPath (BLOCK_FOLDER "%s/device/scsi_disk/%s/cache_type", Disk, PathPart (List.gl_pathv[0], 0).Text);
  }

  globfree (&List);
  return Path;
}

WRITE_CACHE
DriveWriteCache (IN CONST CHAR8 *Disk)
{
  WRITE_CACHE State;
  WORD Type;
  int File;

  // The virtio driver asks the device each time that this attribute is read.
  if (!IsNvme (Disk) && !IsScsi (Disk)) {
    Type = SystemRead (CacheTypePath (Disk));
    if (Type.Text[0] == '\0') {
      return WriteCacheUnknown;
    }

    return (strstr (Type.Text, "write back") != NULL) ? WriteCacheOn : WriteCacheOff;
  }

  File = OpenDisk (Disk);
  if (File < 0) {
    return WriteCacheUnknown;
  }

  if (IsNvme (Disk)) {
    State = NvmeWriteCache (File);
  } else if (IsAta (Disk)) {
    State = AtaWriteCache (File);
  } else {
    State = ScsiWriteCache (File, TRUE);
    State = (State == WriteCacheUnknown) ? ScsiWriteCache (File, FALSE) : State;
  }

  close (File);
  return State;
}

/**
  Linux stops flushing a SCSI drive whose cache is off, and starts again only some time after it is back on. What programs
  flush in between would stay in that cache. This makes Linux flush it regardless, as it does an NVMe drive.
**/
STATIC BOOLEAN
KeepFlushing (IN CONST CHAR8 *Disk)
{
  return SystemWrite (CacheTypePath (Disk), "temporary write back");
}

BOOLEAN
DriveSetWriteCache (IN CONST CHAR8 *Disk, IN WRITE_CACHE Wanted)
{
  BOOLEAN On = Wanted == WriteCacheOn;
  struct nvme_admin_cmd Nvme = { .opcode = NVME_SET_FEATURES, .cdw10 = NVME_FEATURE_WRITE_CACHE, .cdw11 = On };
  ATA_REQUEST Ata = { .Command = ATA_SET_FEATURES, .Feature = On ? ATA_WRITE_CACHE_ON : ATA_WRITE_CACHE_OFF };
  BOOLEAN Flushed;
  int File;

  // A drive that Linux has never flushed may reject flushes.
  BOOLEAN KeepsFlushing =
    IsScsi (Disk) && (strstr (SystemRead (CacheTypePath (Disk)).Text, "write back") != NULL) && KeepFlushing (Disk);

  // If a reset has turned the cache on already, Linux must hear of that.
  if (On && !IsNvme (Disk) && !KeepsFlushing && (DriveWriteCache (Disk) != WriteCacheOn)) {
    return FALSE;
  }

  File = OpenDisk (Disk);
  if (File < 0) {
    return FALSE;
  }

  // Before, since Linux may send no flush afterwards; after, for what came in between, wherever it still does.
  Flushed = fsync (File) == 0;
  if (IsNvme (Disk)) {
    ioctl (File, NVME_IOCTL_ADMIN_CMD, &Nvme);
  } else if (IsAta (Disk)) {
    ioctl (File, HDIO_DRIVE_CMD, &Ata);
  } else if (SystemWrite (CacheTypePath (Disk), On ? "write back" : "write through") && KeepsFlushing) {
    // That write has undone the first call.
    (VOID) KeepFlushing (Disk);
  }

  Flushed = (fsync (File) == 0) && Flushed;
  close (File);
  return Flushed && (DriveWriteCache (Disk) == Wanted);
}

STATIC BOOLEAN
NvmeHealth (IN int File, OUT DRIVE_HEALTH *Health)
{
  UINT8 Log[512] = { 0 };
  struct nvme_admin_cmd Get = {
    .opcode = NVME_GET_LOG_PAGE,
    .nsid = MAX_UINT32,
    .addr = (UINTN)Log,
    .data_len = sizeof (Log),
    .cdw10 = NVME_LOG_HEALTH | ((sizeof (Log) / sizeof (UINT32) - 1) << 16),
  };
  BOOLEAN Read = ioctl (File, NVME_IOCTL_ADMIN_CMD, &Get) == 0;

  *Health = (DRIVE_HEALTH){ TRUE, Log[NVME_HEALTH_WEAR], Log[NVME_HEALTH_WARNING] };
  return Read;
}

STATIC BOOLEAN
AtaHealth (IN int File, OUT DRIVE_HEALTH *Health)
{
  // The command, the feature, the count, the three bytes of the address, and the device.
  UINT8 Task[7] = { ATA_SMART, ATA_SMART_STATUS, 0, 0, ATA_SMART_GOOD & 0xFF, ATA_SMART_GOOD >> 8 };
  BOOLEAN Answered = ioctl (File, HDIO_DRIVE_TASK, Task) == 0;
  UINTN Signature = Task[4] | ((UINTN)Task[5] << 8U);

  *Health = (DRIVE_HEALTH){ .CriticalWarning = (Signature == ATA_SMART_FAILING) ? WARNING_RELIABILITY : 0 };
  return Answered && ((Signature == ATA_SMART_GOOD) || (Signature == ATA_SMART_FAILING));
}

BOOLEAN
DriveHealth (IN CONST CHAR8 *Disk, OUT DRIVE_HEALTH *Health)
{
  int File = (IsNvme (Disk) || IsAta (Disk)) ? OpenDisk (Disk) : -1;
  BOOLEAN Read;

  if (File < 0) {
    return FALSE;
  }

  Read = IsNvme (Disk) ? NvmeHealth (File, Health) : AtaHealth (File, Health);
  close (File);
  return Read;
}
