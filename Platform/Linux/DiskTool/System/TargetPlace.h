/** @file
  Where a target lies: its drive, its partition, and the other half of its module. Failures leave a refusal.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TARGET_PLACE_H_
#define TARGET_PLACE_H_

#include "System/Request.h"
#include "System/Target.h"

/**
  Turns whole drives into the partitions that a job is about. The cache becomes the partition that holds the backing's
  cache, or else the one that `carve` reserved. Any other drive is left as it is.

  @param[in] VolumeExists  The job is about a volume that is there already, whose backing may be a partition.
**/
BOOLEAN
TargetNarrowToMembers (IN OUT TARGET *Cache OPTIONAL, IN OUT TARGET *Backing, IN BOOLEAN VolumeExists);

/** Refuses the driver's own partition, and anything on a module that has an Intel RST volume. **/
BOOLEAN
TargetCheckSurroundings (IN OUT TARGET *Target);

/** Refuses two targets that overlap. **/
BOOLEAN
TargetCheckApart (IN CONST TARGET *Cache, IN CONST TARGET *Backing);

/** Names a target for a request. **/
BOOLEAN
TargetIdentify (IN CONST TARGET *Target, OUT DRIVE_IDENTITY *Identity);

/** Finds what TargetIdentify() named. **/
BOOLEAN
TargetLocate (OUT TARGET *Target, IN CONST DRIVE_IDENTITY *Identity);

#endif
