/** @file
  The power fails at every step of writes, of marking a backing stale, and of a detach.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

#define WRITES 4

typedef struct {
  UINT8 *Old; ///< With every write that was acknowledged,
  UINT8 *New; ///< and also with the one that was not.
  UINT64 AcknowledgedEnd;
} EXPECTED;

/// The writes overlap, and cross clean, dirty and uncached ranges.
STATIC VOID
WriteUntilCut (RIG *Rig, EXPECTED *Expected)
{
  for (UINT64 Index = 0; Index < WRITES; Index++) {
    UINT64 Offset = Index * 20 * SIZE_1KB;

    FillPattern (10 + Index, Offset, SIZE_32KB, Expected->New + Offset);
    if (VolumeWrite (&Rig->Volume, Offset, SIZE_32KB, Expected->New + Offset) != BcacheOk) {
      return;
    }
    memcpy (Expected->Old + Offset, Expected->New + Offset, SIZE_32KB);
    Expected->AcknowledgedEnd = Offset + SIZE_32KB;
  }
}

STATIC VOID
CheckOldOrNew (CONST UINT8 *Actual, CONST EXPECTED *Expected, UINT64 End)
{
  for (UINT64 At = 0; At < End; At += SECTOR) {
    CHECK (
      (memcmp (Actual + At, Expected->Old + At, SECTOR) == 0) ||
      (memcmp (Actual + At, Expected->New + At, SECTOR) == 0));
  }
}

/// The superblock is whole, and has a new device UUID exactly if it has a new state.
STATIC VOID
CheckSuperblock (CONST RIG *Rig, BCACHE_STATE Released)
{
  CONST BCACHE_MEMBER *Backing = &Rig->BackingMember;
  BOOLEAN SameUuid = memcmp (Backing->DeviceUuid, Rig->Image.BackingUuid, BCACHE_UUID_SIZE) == 0;
  UINT8 Now[2 * SIZE_4KB];
  UINT8 Before[2 * SIZE_4KB];

  CHECK_OK (Backing->Status);
  CHECK_EQUAL (Backing->State, SameUuid ? Rig->Image.Geometry.State : Released);
  CHECK_EQUAL (memcmp (Backing->SetUuid, Rig->Image.SetUuid, BCACHE_UUID_SIZE) != 0, Backing->State == BcacheStateNone);
  CHECK_EQUAL (Backing->Mode, Rig->Image.Geometry.Mode);
  DrivePeek (&Rig->Backing, 0, sizeof (Now), Now);
  DrivePeek (&Rig->Original->Backing, 0, sizeof (Before), Before);
  CHECK (memcmp (Now, Before, SIZE_4KB) == 0);
  CHECK (memcmp (Now + SIZE_4KB + SuperLabel, Before + SIZE_4KB + SuperLabel, BCACHE_LABEL_SIZE) == 0);
  CHECK (memcmp (Now + SIZE_4KB + 112, Before + SIZE_4KB + 112, SIZE_4KB - 112) == 0);
}

typedef enum {
  WorkCachedWrites,
  WorkUncachedWrites,
  WorkDetach
} WORK;

STATIC VOID
CheckAfterCut (RIG *Rig, WORK Work, CONST EXPECTED *Expected)
{
  UINT8 *Actual = MustAllocate (Rig->Size);
  UINT8 *Backing = RigBackingContents (Rig);

  // The cache is back, and ready to lay its old copies over anything.
  Rig->WithoutCache = FALSE;
  RigBoot (Rig);
  CHECK_OK (VolumeRead (&Rig->Volume, 0, Rig->Size, Actual));
  CheckOldOrNew (Actual, Expected, Rig->Size);
  CheckOldOrNew (Backing, Expected, Expected->AcknowledgedEnd);
  CheckSuperblock (Rig, (Work == WorkDetach) ? BcacheStateNone : BcacheStateStale);
  RigCheckMetadataUnchanged (Rig);
  if (Work == WorkCachedWrites) {
    CHECK_EQUAL (VerdictOf (Rig), VerdictCached);
  } else if (Work == WorkUncachedWrites) {
    // No copy in a cache that still counts has been passed by.
    CHECK (memcmp (Actual, Backing, Rig->Size) == 0);
  } else {
    CHECK_OK (VolumeDetach (&Rig->Volume));
    CHECK_BOOT (Rig, VerdictUncached, BcacheOk);
    RigCheckReads (Rig, Expected->Old);
  }
  CHECK ((Work == WorkCachedWrites) || (Rig->Cache.Writes == 0));
  free (Actual);
  free (Backing);
}

/// Returns whether the work came to its end before that step.
STATIC BOOLEAN
CutOnce (CONST RIG *Original, WORK Work, UINT64 Step, KEEP CacheKeeps, KEEP BackingKeeps)
{
  RIG *Rig = RigClone (Original);
  EXPECTED Expected = { RigContents (Rig), RigContents (Rig), 0 };
  BOOLEAN Detached = FALSE;
  BOOLEAN Finished;

  CONTEXT (
    "block %llu, step %llu, keeping %d and %d", Rig->Image.Geometry.BackingBlock, Step, CacheKeeps, BackingKeeps);
  Rig->Random = Step;
  Rig->WithoutCache = Work == WorkUncachedWrites;
  Rig->Choice = VolumeChoiceRunUncached;
  CHECK_EQUAL (RigBoot (Rig), Rig->WithoutCache ? VerdictDegraded : VerdictCached);
  Rig->Power.CutAt = Step;
  if (Work == WorkDetach) {
    Detached = VolumeDetach (&Rig->Volume) == BcacheOk;
  } else {
    WriteUntilCut (Rig, &Expected);
  }
  Finished = Rig->Power.Steps <= Step;
  DriveLosePower (&Rig->Cache, CacheKeeps, &Rig->Random);
  DriveLosePower (&Rig->Backing, BackingKeeps, &Rig->Random);
  Rig->Power.CutAt = NEVER;
  if (Work == WorkDetach) {
    CHECK_EQUAL (Detached, Finished);
    CHECK ((RigBoot (Rig) == VerdictUncached) || !Detached);
  }
  CheckAfterCut (Rig, Work, &Expected);
  free (Expected.Old);
  free (Expected.New);
  RigFree (Rig);
  return Finished;
}

STATIC VOID
CutEverywhere (WORK Work, UINT64 FewestSteps)
{
  STATIC CONST UINT64 Blocks[][2] = { { 512, 512 }, { 512, 4096 }, { 4096, 4096 } };
  UINT64 Cuts = 0;

  for (UINTN Index = 0; Index < ARRAY_SIZE (Blocks); Index++) {
    RECIPE Recipe = SmallRecipe ();
    BOOLEAN Finished = FALSE;
    UINT64 Step;
    RIG *Original;

    Recipe.Geometry.CacheBlock = Blocks[Index][0];
    Recipe.Geometry.BackingBlock = Blocks[Index][1];
    Recipe.Geometry.BackingSize = 2 * SIZE_64KB;
    Recipe.Geometry.State = (Work == WorkUncachedWrites) ? BcacheStateClean : BcacheStateDirty;
    Recipe.Geometry.Mode = Index % 2;
    Recipe.DirtyPercent = (Work == WorkUncachedWrites) ? 0 : 50;
    Recipe.Extents = 16;
    Original = RigGenerate (&Recipe);
    if (Work == WorkUncachedWrites) {
      MatchCleanCopies (Original);
    }
    for (Step = 0; !Finished; Step++) {
      for (UINTN Keeps = 0; Keeps < KeepCount * ((Work == WorkCachedWrites) ? KeepCount : 1); Keeps++, Cuts++) {
        Finished = CutOnce (Original, Work, Step, Keeps / KeepCount, Keeps % KeepCount);
      }
    }
    CHECK (Step > FewestSteps);
    RigFree (Original);
  }
  printf ("%llu cuts\n", Cuts);
}

TEST (PowerFailsAtEveryStepOfWrites)
{
  CutEverywhere (WorkCachedWrites, 5 * WRITES);
}

TEST (PowerFailsAtEveryStepOfMarkingStale)
{
  CutEverywhere (WorkUncachedWrites, 2 + 2 * WRITES);
}

TEST (PowerFailsAtEveryStepOfDetach)
{
  CutEverywhere (WorkDetach, 16);
}
