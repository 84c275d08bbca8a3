/** @file
  What a block device has done since boot, and what it is doing.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_ACTIVITY_H_
#define SYSTEM_ACTIVITY_H_

#include "System/System.h"

typedef struct {
  UINT64 Read;    ///< Bytes.
  UINT64 Written; ///< Bytes, with those that were discarded.
  UINT64 ReadsUnderWay;
  UINT64 WritesUnderWay;
} ACTIVITY;

/** Partitions count towards their disk. A device that is gone has only zeros. **/
ACTIVITY
ActivityOf (IN CONST CHAR8 *Name);

#endif
