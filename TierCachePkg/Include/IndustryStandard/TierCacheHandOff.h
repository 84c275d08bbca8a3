/** @file
  The table with which firmware tells the OS what it found and did.

  It is a UEFI ACPI Data Table: signature "UEFI", told from others by its identifier.
  Later releases may append fields to the header and to each volume without a new major
  version, so readers step by VolumeOffset, VolumeSize and SlowRangeOffset.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TIERCACHE_HAND_OFF_H_
#define TIERCACHE_HAND_OFF_H_

#include <Base.h>

/// 7c1e5b3a-9d42-4f68-b0a7-3e6d21c48f95, as stored.
#define HAND_OFF_IDENTIFIER                                                                                            \
  {                                                                                                                    \
    0x3a, 0x5b, 0x1e, 0x7c, 0x42, 0x9d, 0x68, 0x4f, 0xb0, 0xa7, 0x3e, 0x6d, 0x21, 0xc4, 0x8f, 0x95                     \
  }

#define HAND_OFF_MAJOR_VERSION 1
#define HAND_OFF_MINOR_VERSION 1
#define HAND_OFF_MAX_VOLUMES   8
#define HAND_OFF_MAX_RANGES    256

/// The version of the tiercache package. Raise both whenever the driver changes.
#define HAND_OFF_DRIVER_VERSION 0, 4, 0

/// How the driver came to run.
typedef enum {
  HandOffRouteUnknown, ///< The table is version 1.0.
  HandOffRouteOther,
  HandOffRouteLoadOption,
  HandOffRouteStage,
  HandOffRouteFallback,
  HandOffRouteRescueStick,
  HandOffRouteFlash,
} HAND_OFF_ROUTE;

#define HAND_OFF_MEMBER_PRESENT   0x1U
#define HAND_OFF_MEMBER_PARTITION 0x2U

#define HAND_OFF_VOLUME_WRITTEN        0x1U ///< Firmware wrote to a member.
#define HAND_OFF_VOLUME_RANGES_DROPPED 0x2U ///< The smallest slow ranges did not fit.

/// Strings are printable ASCII, terminated, and empty where unknown.
typedef struct {
  UINT8 DeviceUuid[16]; ///< As on disk when the OS starts.
  UINT64 Size;          ///< Bytes.
  UINT32 Flags;
  UINT32 Reserved;
  CHAR8 Model[48];
  CHAR8 Serial[24];
} HAND_OFF_MEMBER;

/// Bytes, from the start of the volume.
typedef struct {
  UINT64 Offset;
  UINT64 Length;
} HAND_OFF_RANGE;

typedef struct {
  UINT8 Verdict; ///< VOLUME_VERDICT.
  UINT8 State;   ///< BCACHE_STATE, as on disk when the OS starts.
  UINT8 Mode;    ///< BCACHE_MODE.
  UINT8 Flags;
  UINT16 SlowRangeOffset; ///< From the start of this structure.
  UINT16 SlowRangeCount;
  UINT8 SetUuid[16];
  HAND_OFF_MEMBER Backing;
  HAND_OFF_MEMBER Cache;
  UINT64 JournalSequence;
  UINT64 JournalKeys;
  UINT64 Nodes;
  UINT64 DirtyBytes;
  UINT64 Microseconds;     ///< That the reconstruction took.
  UINT64 CacheBytesRead;   ///< After the reconstruction, for loaders.
  UINT64 BackingBytesRead; ///< Likewise.
  CHAR8 Name[40];
  CHAR8 Cause[24];                                ///< BcacheStatusName(): "ok" where all is well.
  CHAR8 Message[448];                             ///< The console line, without its prefix.
  HAND_OFF_RANGE SlowRanges[HAND_OFF_MAX_RANGES]; ///< Read from the backing; ascending and disjoint.
} HAND_OFF_VOLUME;

typedef struct {
  CHAR8 Signature[4];
  UINT32 Length;
  UINT8 Revision;
  UINT8 Checksum;
  CHAR8 OemId[6];
  CHAR8 OemTableId[8];
  UINT32 OemRevision;
  CHAR8 CreatorId[4];
  UINT32 CreatorRevision;
  UINT8 Identifier[16];
  UINT16 DataOffset; ///< Of MajorVersion.
  UINT8 MajorVersion;
  UINT8 MinorVersion;
  UINT16 VolumeOffset;
  UINT16 VolumeSize;
  UINT16 VolumeCount;
  UINT16 OmittedVolumes;   ///< Found, but past HAND_OFF_MAX_VOLUMES.
  UINT16 DriverVersion[3]; ///< From version 1.1 on, like all below but the volumes.
  UINT8 Route;             ///< HAND_OFF_ROUTE.
  UINT8 Reserved;
  HAND_OFF_VOLUME Volumes[HAND_OFF_MAX_VOLUMES];
} HAND_OFF_TABLE;

STATIC_ASSERT (OFFSET_OF (HAND_OFF_TABLE, Volumes) == 72, "the table's layout is a public promise");
STATIC_ASSERT (OFFSET_OF (HAND_OFF_VOLUME, SlowRanges) == 800, "the table's layout is a public promise");

#endif
