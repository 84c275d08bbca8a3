/** @file
  An emulated drive: sparse, with a volatile write cache, torn writes and faults.

  Bytes that were never written read as a pattern, so that no two sectors are alike.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef DRIVE_H_
#define DRIVE_H_

#include <Library/BcacheLib.h>

#include "../Generator/Builder.h"

#define PAGE_CHAINS 1024
#define NEVER       MAX_UINT64

typedef struct PAGE PAGE;
typedef struct UNFLUSHED UNFLUSHED;
typedef struct DRIVE DRIVE;

/// Shared by the drives of a machine. Each write and each flush is a step.
typedef struct {
  UINT64 Steps;
  UINT64 CutAt; ///< That step fails half done, and nothing works after it.
} POWER;

/// Which unflushed blocks reach the medium when the power goes.
typedef enum {
  KeepNone,
  KeepAll,
  KeepLastWrite,
  KeepSome,
  KeepCount
} KEEP;

struct DRIVE {
  BCACHE_DEVICE Device;
  STORE Store; ///< Writes straight to the medium.
  UINT64 Seed;
  CONST DRIVE *Base; ///< Has the pages that this drive has not.
  POWER *Power;
  PAGE *Pages[PAGE_CHAINS];
  UNFLUSHED *Unflushed; ///< Newest first.
  //
  // Faults. The counted ones strike that request alone.
  //
  UINT64 UnreadableStart;
  UINT64 UnreadableEnd;
  UINT64 FailRead;
  UINT64 FailWrite;
  UINT64 FailFlush;
  BOOLEAN Gone;

  UINT64 Reads;
  UINT64 Writes;
  UINT64 Flushes;
  UINT64 Bytes;
  UINT64 LastWriteEnd;
  BOOLEAN WroteBackwards;
};

/** Starts a drive without faults. **/
VOID
DriveStart (OUT DRIVE *Drive, IN CONST CHAR8 *Name, IN UINT64 Size, IN UINT32 BlockSize, IN UINT64 Seed);

/** Starts a copy of a drive, which must not change while the copy lives. **/
VOID
DriveClone (OUT DRIVE *Drive, IN CONST DRIVE *Base);

/** Frees a drive's contents. **/
VOID
DriveFree (IN OUT DRIVE *Drive);

/** Reads any bytes, past all faults and counters. **/
VOID
DrivePeek (IN CONST DRIVE *Drive, IN UINT64 Offset, IN UINTN Length, OUT VOID *Bytes);

/** Writes any bytes, past all faults and counters. **/
VOID
DrivePoke (IN OUT DRIVE *Drive, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Bytes);

/** Empties the write cache, as a power cut does. **/
VOID
DriveLosePower (IN OUT DRIVE *Drive, IN KEEP Keep, IN OUT UINT64 *Random);

#endif
