/** @file
  Names and phrases for statuses, states and modes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

// Each is the name, a NUL and the phrase.
STATIC CONST CHAR8 *CONST mWords[BcacheStatusCount] = {
  [BcacheOk] = "ok\0is healthy",
  [BcacheNotBcache] = "not-bcache\0has no bcache superblock",
  [BcacheUnknownVersion] = "unknown-version\0has an unknown format version",
  [BcacheUnknownFeature] = "unknown-feature\0uses an unknown feature",
  [BcachePastLimit] = "past-limit\0is past TierCache's limits",
  [BcacheOutOfMemory] = "out-of-memory\0needs more memory than is free",
  [BcacheReadFailed] = "read-failed\0failed a read",
  [BcacheWriteFailed] = "write-failed\0failed a write",
  [BcacheBadRequest] = "bad-request\0was asked for an invalid range",
  [BcacheNotAllowed] = "not-allowed\0does not allow that in its state",
  [BcacheBadSuperblock] = "bad-superblock\0has a damaged superblock",
  [BcacheBadBlockSize] = "bad-block-size\0has an unusable block size",
  [BcacheTruncated] = "truncated\0is smaller than its superblock says",
  [BcacheCacheAbsent] = "cache-absent\0is missing its cache",
  [BcacheNeverRun] = "never-run\0is an empty cache that has never run",
  [BcacheNotListed] = "not-listed\0does not list this backing",
  [BcacheNoJournal] = "no-journal\0has no readable journal",
  [BcacheJournalHole] = "journal-hole\0has a hole in its journal",
  [BcacheBadJournal] = "bad-journal\0has a damaged journal",
  [BcacheBadGenerations] = "bad-generations\0has damaged bucket generations",
  [BcacheBadUuidTable] = "bad-uuid-table\0has a damaged UUID table",
  [BcacheBadNode] = "bad-node\0has a damaged btree node",
  [BcacheBadTree] = "bad-tree\0has a damaged btree",
  [BcacheDirtyPastEnd] = "dirty-past-end\0holds dirty data past the backing's end",
  [BcacheDuplicate] = "duplicate\0has a clone with the same UUID",
  [BcacheMovedOn] = "moved-on\0has been used since this volume last stopped in good order",
  [BcacheBrokenRing] = "broken-ring\0has a broken journal ring",
  [BcacheDiscardedJournal] = "discarded-journal\0has discarded the start of its journal",
  [BcacheExtentInMetadata] = "extent-in-metadata\0has an extent inside a metadata bucket",
  [BcacheObsoleteLayout] = "obsolete-layout\0has the obsolete bucket layout",
};

CONST CHAR8 *
BcacheStatusName (IN BCACHE_STATUS Status)
{
  return mWords[Status];
}

CONST CHAR8 *
BcacheStatusText (IN BCACHE_STATUS Status)
{
  CONST CHAR8 *Text = mWords[Status];

  while (*Text != '\0') {
    Text++;
  }

  return Text + 1;
}

CONST CHAR8 *
BcacheStateName (IN BCACHE_STATE State)
{
  STATIC CONST CHAR8 Names[][6] = { "none", "clean", "dirty", "stale" };

  return Names[State];
}

CONST CHAR8 *
BcacheModeName (IN BCACHE_MODE Mode)
{
  STATIC CONST CHAR8 Names[][13] = { "writethrough", "writeback", "writearound", "none" };

  return Names[Mode];
}
