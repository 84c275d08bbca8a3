/** @file
  A job left for the initramfs of the next boot.

  It is kept in a UEFI variable: that can be read in every state of the disks, needs no new
  initramfs, and cannot be planted by plugging in a drive.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef REQUEST_H_
#define REQUEST_H_

#include "Common/Gpt.h"
#include "Common/JobKind.h"

#define REQUEST_VERSION     1
#define REQUEST_SERIAL_SIZE 64

/// Names a member in a way that outlasts a reboot. All zero for none.
typedef struct {
  CHAR8 Serial[REQUEST_SERIAL_SIZE];
  UINT64 DriveSize;
  UINT8 PartitionGuid[GUID_SIZE]; ///< Zero for the whole drive.
} DRIVE_IDENTITY;

/// Stored as it is. An initramfs from another release may read it, so the layout never changes.
typedef struct {
  UINT32 Version;
  UINT32 Kind;  ///< JOB_KIND.
  UINT32 Flags; ///< JOB_*.
  UINT16 NeedsDriver;
  UINT16 Attempts;
  UINT8 DiskGuid[GUID_SIZE];
  DRIVE_IDENTITY Backing;
  DRIVE_IDENTITY Cache;
} REQUEST;

typedef enum {
  RequestAbsent,
  RequestFound,
  RequestUnintelligible
} REQUEST_STATUS;

/** Reads the pending request. **/
REQUEST_STATUS
RequestLoad (OUT REQUEST *Request);

/** Replaces any pending request, or leaves a refusal. **/
BOOLEAN
RequestStore (IN CONST REQUEST *Request);

/** Removes the pending request, or leaves a refusal. **/
BOOLEAN
RequestRemove (VOID);

#endif
