/** @file
  Generates a whole cache from a seed, and tells the caller what each sector should read as.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RECIPE_H_
#define RECIPE_H_

#include "Builder.h"

typedef enum {
  HazardsNone,
  /// Stale and empty keys, placeholders, other inodes, freed nodes, lagging generations, dead journal entries.
  HazardsUsual,
  /// Also what the format allows but Linux's self-checks object to, such as pointers 128 generations old.
  HazardsWild
} HAZARDS;

typedef struct {
  GEOMETRY Geometry;
  UINT64 Extents; ///< In the leaves' first sets, spread over the whole volume.
  UINT64 ExtentSize;
  UINT64 VarySizes; ///< Whether ExtentSize is only the largest.
  UINT64 DirtyPercent;
  UINT64 LeafKeys;  ///< In a leaf's first set.
  UINT64 LaterSets; ///< In each leaf, each a quarter as long as the first.
  UINT64 Fanout;
  UINT64 Entries; ///< Live ones, at least 1.
  UINT64 EntryKeys;
  UINT64 DeadEntries; ///< Written before the live ones, with keys that must not count.
  UINT64 Hazards;
} RECIPE;

/// Called for each key that counts, oldest first. Sector is in the volume. CacheSector is 0 for the backing.
typedef VOID (*PAINT) (VOID *Context, UINT64 Sector, UINT64 Sectors, UINT64 CacheSector, BOOLEAN Dirty);

/** Returns the volume's size in bytes. **/
UINT64
RecipeVolumeSize (IN CONST RECIPE *Recipe);

/** Writes all metadata, and no data. The caller frees Image. **/
VOID
RecipeGenerate (
  IN CONST RECIPE *Recipe, IN STORE *Cache, IN STORE *Backing, IN PAINT Paint, IN VOID *Context, OUT IMAGE *Image);

/** Returns a small recipe in which everything depends on the seed. **/
RECIPE
RecipeRandom (IN UINT64 Seed, IN HAZARDS Hazards);

#endif
