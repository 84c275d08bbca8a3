/** @file
  What a detach copies, and what it does not.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

TEST (DetachCopiesInDiskOrderAndReportsProgress)
{
  RIG *Rig = DirtyPair ();
  UINT8 *Expected = RigContents (Rig);
  UINT64 Writes;
  UINT64 Dirty;

  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  Dirty = Rig->Volume.Figures.DirtyBytes;
  CHECK_OK (VolumeDetach (&Rig->Volume));
  CHECK (!Rig->Backing.WroteBackwards && (Rig->Cache.Writes == 0));
  CHECK ((Rig->LastDone == Rig->LastTotal) && (Rig->LastTotal > Dirty) && (Rig->LastTotal < Rig->Size));
  CHECK_EQUAL (VerdictOf (Rig), VerdictUncached);
  RigCheckReads (Rig, Expected);

  Writes = Rig->Backing.Writes;
  CHECK_OK (VolumeDetach (&Rig->Volume));
  CHECK_EQUAL (Rig->Backing.Writes, Writes);
  free (Expected);
  RigFree (Rig);
}

TEST (DetachCopiesNothingToACompleteBacking)
{
  RIG *Rig = SmallPair (BcacheStateClean, BcacheModeWritethrough);
  UINT8 *Expected;

  DrivePoke (&Rig->Backing, 16 * SECTOR + RigFind (Rig, BcachePlaceClean), 5, "right");
  Expected = RigBackingContents (Rig);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_OK (VolumeDetach (&Rig->Volume));
  CHECK_EQUAL (Rig->Backing.Writes, 1);
  RigCheckReads (Rig, Expected);
  free (Expected);
  RigFree (Rig);
}

TEST (DetachCopiesCleanDataOnlyWhereItDiffers)
{
  RIG *Rig = SmallPair (BcacheStateClean, BcacheModeWriteback);
  UINT8 *Expected = RigContents (Rig);

  DrivePoke (&Rig->Backing, 16 * SECTOR + RigFind (Rig, BcachePlaceClean), 5, "older");
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_OK (VolumeDetach (&Rig->Volume));
  CHECK_EQUAL (Rig->Backing.Writes, 2);
  RigCheckReads (Rig, Expected);
  free (Expected);
  RigFree (Rig);
}

TEST (DetachStopsAtUnreadableDirtyData)
{
  RIG *Rig = DirtyPair ();
  UINT8 *Expected = RigContents (Rig);

  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  Rig->Cache.UnreadableStart = Rig->Homes[RigFind (Rig, BcachePlaceDirty) / SECTOR].CacheSector * SECTOR;
  Rig->Cache.UnreadableEnd = Rig->Cache.UnreadableStart + SECTOR;
  CHECK_EQUAL (VolumeDetach (&Rig->Volume), BcacheReadFailed);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_EQUAL (Rig->BackingMember.State, BcacheStateDirty);

  Rig->Cache.UnreadableEnd = 0;
  CHECK_OK (VolumeDetach (&Rig->Volume));
  RigCheckReads (Rig, Expected);
  free (Expected);
  RigFree (Rig);
}

TEST (DetachPassesOverUnreadableCleanData)
{
  RIG *Rig = DirtyPair ();
  UINT64 Offset = RigFind (Rig, BcachePlaceClean);
  UINT8 *Expected = RigContents (Rig);

  DrivePeek (&Rig->Backing, 16 * SECTOR + Offset, SECTOR, Expected + Offset);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  Rig->Cache.UnreadableStart = Rig->Homes[Offset / SECTOR].CacheSector * SECTOR;
  Rig->Cache.UnreadableEnd = Rig->Cache.UnreadableStart + SECTOR;
  CHECK_OK (VolumeDetach (&Rig->Volume));
  RigCheckReads (Rig, Expected);
  free (Expected);
  RigFree (Rig);
}

TEST (DetachCopiesNothingToAStaleOrUnlistedBacking)
{
  for (BCACHE_STATE State = BcacheStateNone; State <= BcacheStateStale; State++) {
    RECIPE Recipe = SmallRecipe ();
    UINT8 *Expected;
    RIG *Rig;

    Recipe.Geometry.State = State;
    Recipe.Geometry.Mode = BcacheModeWritethrough;
    Rig = RigGenerate (&Recipe);
    Expected = RigBackingContents (Rig);
    if ((State == BcacheStateClean) || (State == BcacheStateDirty)) {
      RigEdit (Rig, PartBackingSuperblock, 0, SuperDeviceUuid, 8, 1);
    }
    if (State == BcacheStateDirty) {
      CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheNotListed);
      CheckRefusesWrites (Rig);
    } else {
      RigBoot (Rig);
      CHECK_OK (VolumeDetach (&Rig->Volume));
      CHECK_EQUAL (Rig->Backing.Writes, 1);
      CHECK_BOOT (Rig, VerdictUncached, BcacheOk);
      CHECK_EQUAL (Rig->BackingMember.State, BcacheStateNone);
      RigCheckReads (Rig, Expected);
    }
    free (Expected);
    RigFree (Rig);
  }
}

/// Firmware may have no source of randomness at all.
STATIC VOID
GiveZeros (BCACHE_HOST *Host, UINT8 *Bytes)
{
  (VOID) Host;
  memset (Bytes, 0, BCACHE_UUID_SIZE);
}

TEST (ReleasingGivesANewUuidEvenWithoutRandomness)
{
  RIG *Rig = DirtyPair ();
  UINT8 Before[BCACHE_UUID_SIZE];

  Rig->Host = (BCACHE_HOST){ Rig->Host.Allocate, Rig->Host.Free, GiveZeros, NULL };
  RigBoot (Rig);
  for (UINTN Round = 0; Round < 3; Round++) {
    memcpy (Before, Rig->BackingMember.DeviceUuid, sizeof (Before));
    CHECK_OK (BcacheReleaseBacking (&Rig->Host, &Rig->BackingMember, BcacheStateStale));
    CHECK_BOOT (Rig, VerdictUncached, BcacheOk);
    CHECK (memcmp (Before, Rig->BackingMember.DeviceUuid, sizeof (Before)) != 0);
  }
  RigFree (Rig);
}
