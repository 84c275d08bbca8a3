/** @file
  Declares test cases, and what they share. test_library.py finds them by the TEST macro.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CASE_H_
#define CASE_H_

#include "../Rig/Rig.h"

#define TEST(Name)                                                                                                     \
  STATIC VOID Name (VOID);                                                                                             \
  __attribute__ ((constructor)) STATIC VOID Offer##Name (VOID)                                                         \
  {                                                                                                                    \
    Offer (#Name, Name);                                                                                               \
  }                                                                                                                    \
  STATIC VOID Name (VOID)

#define CHECK_BOOT(Rig, Verdict, Why)                                                                                  \
  do {                                                                                                                 \
    RigBoot (Rig);                                                                                                     \
    CHECK_EQUAL ((Rig)->Volume.Cause, Why);                                                                            \
    CHECK_EQUAL (VerdictOf (Rig), Verdict);                                                                            \
  } while (FALSE)

//
// Offsets in the structures that tests edit.
//
enum {
  SuperVersion = 16,
  SuperDeviceUuid = 40,
  SuperSetUuid = 56,
  SuperLabel = 72,
  SuperFlags = 104,
  SuperSequence = 112,
  SuperCompatible = 120,
  SuperIncompatible = 128,
  SuperReadOnly = 136,
  SuperCount = 184,
  SuperBlock = 192,
  SuperBucket = 194,
  EntrySequence = 16,
  EntryVersion = 24,
  EntryOldest = 32,
  EntryTableKey = 40,
  EntryRootKey = 104,
  EntryRootLevel = 168,
  EntryGenerations = 176,
  EntryKeys = 240,
  SetIdentity = 16,
  SetVersion = 24,
  SetKeys = 32,
  KeyWords = 28,
  KeyEnd = 8,
  KeyPointer = 16,
  KeySize = 24
};

STATIC inline VOLUME_VERDICT
VerdictOf (IN CONST RIG *Rig)
{
  return Rig->Volume.Verdict;
}

/** Makes a case known to main(). **/
VOID
Offer (IN CONST CHAR8 *Name, IN VOID (*Run) (VOID));

/** Generates SmallRecipe() in a state and mode. A clean backing gets no dirty data, and equals its cached copies. **/
RIG *
SmallPair (IN BCACHE_STATE State, IN BCACHE_MODE Mode);

/** Generates SmallRecipe(), dirty in writeback mode. **/
RIG *DirtyPair (VOID);

/** Gives the backing the bytes of every clean cached sector. **/
VOID
MatchCleanCopies (IN OUT RIG *Rig);

/** Starts a pair of SmallRecipe()'s geometry, for a test that writes its tree. **/
RIG *BeginByHand (VOID);

/** Writes a node of one set, whose highest sector is End; LAST_SECTOR stands for the end of all inodes. **/
NODE
WriteNode (IN OUT RIG *Rig, IN PART_KIND Kind, IN UINT64 End, IN CONST KEY *Keys, IN UINTN Count);

/** Writes a journal of one entry, and the tables. **/
VOID
FinishByHand (IN OUT RIG *Rig, IN KEY Root, IN UINT64 Level, IN CONST KEY *Journal, IN UINTN Count);

/** Returns the extent at a sector of the backing device, one sector long. **/
BCACHE_EXTENT
ExtentAt (IN OUT RIG *Rig, IN UINT64 Sector);

/** Checks that the volume takes no write and no detach, and that the drives saw none. **/
VOID
CheckRefusesWrites (IN OUT RIG *Rig);

#endif
