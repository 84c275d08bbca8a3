/** @file
  Names and phrases for statuses, states and modes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

STATIC CONST struct {
  CONST CHAR8 *Name;
  CONST CHAR8 *Text;
} mWords[BcacheStatusCount] = {
  [BcacheOk] = { "ok", "is healthy" },
  [BcacheNotBcache] = { "not-bcache", "has no bcache superblock" },
  [BcacheUnknownVersion] = { "unknown-version", "has an unknown format version" },
  [BcacheUnknownFeature] = { "unknown-feature", "uses an unknown feature" },
  [BcachePastLimit] = { "past-limit", "is beyond TierCache's limits" },
  [BcacheOutOfMemory] = { "out-of-memory", "needs more memory than is free" },
  [BcacheReadFailed] = { "read-failed", "failed a read" },
  [BcacheWriteFailed] = { "write-failed", "failed a write" },
  [BcacheBadRequest] = { "bad-request", "was asked for an invalid range" },
  [BcacheNotAllowed] = { "not-allowed", "does not allow that in its state" },
  [BcacheBadSuperblock] = { "bad-superblock", "has a damaged superblock" },
  [BcacheBadBlockSize] = { "bad-block-size", "has an unusable block size" },
  [BcacheTruncated] = { "truncated", "is smaller than its superblock says" },
  [BcacheCacheAbsent] = { "cache-absent", "has a cache that is not visible" },
  [BcacheNeverRun] = { "never-run", "is an empty cache that has never run" },
  [BcacheNotListed] = { "not-listed", "does not list this volume" },
  [BcacheNoJournal] = { "no-journal", "has no readable journal" },
  [BcacheJournalHole] = { "journal-hole", "has a hole in its journal" },
  [BcacheBadJournal] = { "bad-journal", "has a damaged journal" },
  [BcacheBadGenerations] = { "bad-generations", "has damaged bucket generations" },
  [BcacheBadUuidTable] = { "bad-uuid-table", "has a damaged UUID table" },
  [BcacheBadNode] = { "bad-node", "has a damaged btree node" },
  [BcacheBadTree] = { "bad-tree", "has a damaged btree" },
  [BcacheDirtyPastEnd] = { "dirty-past-end", "holds data past the end of the slow drive" },
  [BcacheDuplicate] = { "duplicate", "has a clone with the same UUID" },
  [BcacheMovedOn] = { "moved-on", "has been used since this volume last stopped in good order" },
  [BcacheBrokenRing] = { "broken-ring", "has a broken journal ring" },
  [BcacheDiscardedJournal] = { "discarded-journal", "has discarded the start of its journal" },
  [BcacheExtentInMetadata] = { "extent-in-metadata", "has an extent inside a metadata bucket" },
  [BcacheObsoleteLayout] = { "obsolete-layout", "has the obsolete bucket layout" },
};

CONST CHAR8 *
BcacheStatusName (IN BCACHE_STATUS Status)
{
  ASSERT (Status < BcacheStatusCount);
  return mWords[Status].Name;
}

CONST CHAR8 *
BcacheStatusText (IN BCACHE_STATUS Status)
{
  ASSERT (Status < BcacheStatusCount);
  return mWords[Status].Text;
}

CONST CHAR8 *
BcacheStateName (IN BCACHE_STATE State)
{
  STATIC CONST CHAR8 *CONST Names[] = { "none", "clean", "dirty", "stale" };

  return Names[State];
}

CONST CHAR8 *
BcacheModeName (IN BCACHE_MODE Mode)
{
  STATIC CONST CHAR8 *CONST Names[] = { "writethrough", "writeback", "writearound", "none" };

  return Names[Mode];
}
