/** @file
  Recognises a slow drive that has lost its superblock, as when a partition table is written on the raw drive.

  The volume's data is still there. Its state and mode are not known, so only its cache can tell whether it is complete.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef OVERWRITTEN_H_
#define OVERWRITTEN_H_

#include <Library/BcacheLib.h>

/// Follows the drive's name in a message.
#define OVERWRITTEN_TEXT                                                                                               \
  "is the slow drive of a volume whose superblock was overwritten, as by a partition table written on the drive "      \
  "itself"

/// The way on, for a message.
#define OVERWRITTEN_ADVICE "`tiercache mend` brings the volume back."

typedef enum {
  OverwrittenComplete,  ///< The cache holds no unwritten data that the slow drive lacks.
  OverwrittenDiffers,   ///< It does. That data is the newest, unless the volume ran without the cache since.
  OverwrittenUnsure,    ///< The cache is this volume's, but cannot be read.
  OverwrittenOtherCache ///< The member is not this volume's cache.
} OVERWRITTEN_CACHE;

/**
  Looks for a volume on a drive in which BcacheProbe() found nothing: by its spare superblock, or else by its own
  partition table or file system. Writes nothing. A drive that cannot be read has none.

  @param[out] Backing  Set only if there is one: a sound member in state none, which VolumeOpen() takes, and reads
                       without a cache. Without a spare, its UUIDs and label are zero.
**/
BOOLEAN
OverwrittenFind (IN BCACHE_DEVICE *Device, OUT BCACHE_MEMBER *Backing);

/**
  Asks a probed cache about a member from OverwrittenFind(). Without a spare, nothing ties the two together: a
  cache that TierCache formatted and that serves one volume is taken for this one's, unless it caches another GPT.

  @param[in,out] Backing  Gets the UUIDs and label under which the cache knows it. For OverwrittenDiffers it also becomes
                          dirty, so that VolumeOpen() reads it through the cache.
**/
OVERWRITTEN_CACHE
OverwrittenAskCache (IN BCACHE_HOST *Host, IN CONST BCACHE_MEMBER *Cache, IN OUT BCACHE_MEMBER *Backing);

#endif
