/** @file
  What a block device has done since boot, and what it is doing.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_ACTIVITY_H_
#define SYSTEM_ACTIVITY_H_

#include "System/System.h"

/// Completed requests in one direction. Milliseconds is the sum of their latencies.
typedef struct {
  UINT64 Requests;
  UINT64 Merges;
  UINT64 Sectors;
  UINT64 Milliseconds;
} BLOCK_FLOW;

/// From a block device's "stat".
typedef struct {
  BLOCK_FLOW Read;
  BLOCK_FLOW Write;
  UINT64 UnderWay;
  BLOCK_FLOW Discard;
} BLOCK_COUNTERS;

typedef struct {
  UINT64 Read;    ///< Bytes.
  UINT64 Written; ///< Bytes, with those that were discarded.
  UINT64 ReadsUnderWay;
  UINT64 WritesUnderWay;
} ACTIVITY;

/** Tells whether Linux counts a drive's requests, which tuning guides turn off. **/
BOOLEAN
CountersAreOn (IN CONST CHAR8 *Name);

/** The switch is the whole disk's. **/
VOID
CountersEnable (IN CONST CHAR8 *Name);

/** Returns a descriptor for CountersRead(), or -1. **/
int
CountersOpen (IN CONST CHAR8 *Name);

/** A device that is gone has only zeros. **/
BLOCK_COUNTERS
CountersRead (IN int File);

/** Returns a count that grows with each sector that is written to a block device, or discarded. **/
UINT64
SectorsChanged (IN CONST CHAR8 *Name);

/** Partitions count towards their disk. A device that is gone has only zeros. **/
ACTIVITY
ActivityOf (IN CONST CHAR8 *Name);

#endif
