/** @file
  Drives that fail or disappear, and memory that runs out.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

STATIC VOID
MakeUnreadable (DRIVE *Drive, UINT64 Offset)
{
  Drive->UnreadableStart = Offset;
  Drive->UnreadableEnd = Offset + SECTOR;
}

TEST (UnreadableCleanDataComesFromTheBackingAndDirtyDataNever)
{
  RIG *Rig = DirtyPair ();
  UINT8 *Backing = RigBackingContents (Rig);
  UINT8 Bytes[SECTOR];

  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  for (UINT64 Offset = 0; Offset < Rig->Size; Offset += SECTOR) {
    CONST HOME *Home = &Rig->Homes[Offset / SECTOR];

    MakeUnreadable (&Rig->Cache, Home->CacheSector * SECTOR);
    Rig->Backing.UnreadableEnd = 0;
    if (Home->Place == BcachePlaceDirty) {
      CHECK_EQUAL (VolumeRead (&Rig->Volume, Offset, SECTOR, Bytes), BcacheReadFailed);
      CHECK (memcmp (Bytes, Backing + Offset, SECTOR) != 0);
    } else {
      CHECK_OK (VolumeRead (&Rig->Volume, Offset, SECTOR, Bytes));
      CHECK (memcmp (Bytes, Backing + Offset, SECTOR) == 0);
    }
    MakeUnreadable (&Rig->Backing, 16 * SECTOR + Offset);
    CHECK_EQUAL (VolumeRead (&Rig->Volume, Offset, SECTOR, Bytes), BcacheReadFailed);
  }
  free (Backing);
  RigFree (Rig);
}

/// Each sector is read rightly or not at all. Returns how many were not.
STATIC UINT64
CountUnreadable (RIG *Rig, CONST UINT8 *Expected)
{
  UINT64 Failed = 0;
  UINT8 Bytes[SECTOR];

  for (UINT64 Offset = 0; Offset < Rig->Size; Offset += SECTOR) {
    if (VolumeRead (&Rig->Volume, Offset, SECTOR, Bytes) == BcacheOk) {
      CHECK (memcmp (Bytes, Expected + Offset, SECTOR) == 0);
    } else {
      Failed++;
    }
  }
  return Failed;
}

TEST (AMemberDisappears)
{
  for (UINTN Round = 0; Round < 4; Round++) {
    BOOLEAN Dirty = Round >= 2;
    BOOLEAN CacheGoes = Round % 2 == 0;
    RIG *Rig = SmallPair (Dirty ? BcacheStateDirty : BcacheStateClean, BcacheModeWriteback);
    UINT8 *Expected = RigContents (Rig);

    CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    (CacheGoes ? &Rig->Cache : &Rig->Backing)->Gone = TRUE;
    CHECK_EQUAL (CountUnreadable (Rig, Expected) == 0, CacheGoes && !Dirty);
    CHECK (VolumeWrite (&Rig->Volume, 0, Rig->Size, Expected) != BcacheOk);
    CHECK (VolumeDetach (&Rig->Volume) != BcacheOk);
    CHECK (!CacheGoes || (Rig->Backing.Writes == 0));
    RigBoot (Rig);
    CHECK (!VolumeIsReadable (&Rig->Volume));
    free (Expected);
    RigFree (Rig);
  }
}

/// Leaves are read again on demand, and may have changed since they were verified.
TEST (ALeafGoesBadAfterAssembly)
{
  for (INTN Set = 0; Set < 4; Set++) {
    RIG *Rig = DirtyPair ();
    UINT8 *Expected = RigContents (Rig);

    CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    (Set < 2 ? RigCorrupt : RigErase) (Rig, PartLeafSet, Set);
    CHECK (CountUnreadable (Rig, Expected) > 0);
    CHECK_EQUAL (VolumeWrite (&Rig->Volume, 0, Rig->Size, Expected), BcacheBadNode);
    CHECK_EQUAL (Rig->Backing.Writes, 0);
    CHECK_EQUAL (VolumeDetach (&Rig->Volume), BcacheBadNode);
    free (Expected);
    RigFree (Rig);
  }
}

TEST (EveryReadOfAssemblyFailsInTurn)
{
  RECIPE Recipe = SmallRecipe ();
  RIG *Original;
  UINT64 Read = 1;

  Recipe.Entries = 40;
  Original = RigGenerate (&Recipe);
  for (BOOLEAN Failed = TRUE; Failed; Read++) {
    RIG *Rig = RigClone (Original);

    CONTEXT ("read %llu", Read);
    Rig->Cache.FailRead = Read;
    RigBoot (Rig);
    Failed = Rig->Cache.Reads > Read;
    CHECK_EQUAL (VerdictOf (Rig), Failed ? VerdictDirtyWithoutCache : VerdictCached);
    CHECK_EQUAL (Rig->Volume.Cause, Failed ? BcacheReadFailed : BcacheOk);
    RigFree (Rig);
  }
  CHECK (Read > 15);
  RigFree (Original);
}

TEST (SalvagePassesOverAnUnreadableJournalBucket)
{
  RIG *Rig = DirtyPair ();
  UINT8 *Expected = RigContents (Rig);

  MakeUnreadable (&Rig->Cache, (Rig->Image.FirstBucket + 2) * Rig->Image.Geometry.BucketSize);
  Rig->Choice = VolumeChoiceSalvage;
  CHECK_BOOT (Rig, VerdictSalvage, BcacheReadFailed);
  CHECK (ExtentAt (Rig, 16).Uncertain);
  RigCheckReads (Rig, Expected);
  free (Expected);
  RigFree (Rig);
}

/// Fails one write or flush of one drive. Returns whether the work got that far.
STATIC BOOLEAN
FailOnce (CONST RIG *Original, BOOLEAN WithoutCache, BOOLEAN Detach, UINTN Fault, UINT64 Number)
{
  RIG *Rig = RigClone (Original);
  DRIVE *Drive = (Fault < 2) ? &Rig->Backing : &Rig->Cache;
  UINT8 *Expected = RigContents (Rig);
  BCACHE_STATUS Status;
  BOOLEAN Reached;

  CONTEXT ("without cache %d, detach %d, fault %zu at %llu", WithoutCache, Detach, Fault, Number);
  Rig->WithoutCache = WithoutCache;
  RigBoot (Rig);
  *((Fault % 2 == 0) ? &Drive->FailWrite : &Drive->FailFlush) = Number;
  if (!Detach) {
    FillPattern (10, 0, SIZE_64KB, Expected);
  }
  Status = Detach ? VolumeDetach (&Rig->Volume) : VolumeWrite (&Rig->Volume, 0, SIZE_64KB, Expected);
  Reached = ((Fault % 2 == 0) ? Drive->Writes : Drive->Flushes) > Number;
  CHECK_EQUAL (Status, Reached ? BcacheWriteFailed : BcacheOk);

  // What is acknowledged after a failure is as safe as ever.
  Drive->FailWrite = Drive->FailFlush = NEVER;
  FillPattern (11, 0, SIZE_64KB, Expected);
  CHECK_OK (VolumeWrite (&Rig->Volume, 0, SIZE_64KB, Expected));
  DriveLosePower (&Rig->Cache, KeepNone, NULL);
  DriveLosePower (&Rig->Backing, KeepNone, NULL);
  Rig->WithoutCache = FALSE;
  RigBoot (Rig);
  RigCheckReads (Rig, Expected);
  free (Expected);
  RigFree (Rig);
  return Reached;
}

TEST (EveryWriteAndFlushFailsInTurn)
{
  UINT64 Failures = 0;

  for (UINTN Setting = 0; Setting < 4; Setting++) {
    BOOLEAN WithoutCache = Setting >= 2;
    RIG *Original = SmallPair (WithoutCache ? BcacheStateClean : BcacheStateDirty, BcacheModeWritethrough);

    for (UINTN Fault = 0; Fault < 4; Fault++) {
      for (UINT64 Number = 0; FailOnce (Original, WithoutCache, Setting % 2, Fault, Number); Number++) {
        Failures++;
      }
    }
    RigFree (Original);
  }
  CHECK (Failures > 50);
}

/// Returns whether the work needed that many allocations.
STATIC BOOLEAN
RunOutOfMemory (CONST RIG *Original, UINT64 Number)
{
  RIG *Rig = RigClone (Original);
  UINT8 *Expected = RigContents (Rig);
  BOOLEAN Reached;
  BCACHE_STATUS Status;

  CONTEXT ("allocation %llu", Number);
  Rig->FailAllocation = Number;
  Rig->Choice = VolumeChoiceSalvage;
  if (RigBoot (Rig) == VerdictCached) {
    Status = VolumeWrite (&Rig->Volume, 0, SIZE_32KB, Expected);
    CHECK ((Status == BcacheOk) || ((Status == BcacheOutOfMemory) && (Rig->Backing.Writes == 0)));
    CHECK (CountUnreadable (Rig, Expected) <= 1);
    Status = VolumeDetach (&Rig->Volume);
    CHECK ((Status == BcacheOk) || (Status == BcacheOutOfMemory));
    RigCheckReads (Rig, Expected);
  } else if (VerdictOf (Rig) != VerdictSalvage) {
    // Lack of memory is no reason to leave a cache behind.
    CHECK_EQUAL (VerdictOf (Rig), VerdictUnsupported);
    CHECK_EQUAL (Rig->Volume.Cause, BcacheOutOfMemory);
    CheckRefusesWrites (Rig);
  } else if (Rig->Volume.Map == NULL) {
    CHECK (ExtentAt (Rig, 16).Uncertain);
  }
  Reached = Rig->Allocations > Number;
  free (Expected);
  RigFree (Rig);
  return Reached;
}

TEST (EveryAllocationFailsInTurn)
{
  for (UINTN Round = 0; Round < 3; Round++) {
    RIG *Original = SmallPair ((Round == 0) ? BcacheStateClean : BcacheStateDirty, BcacheModeWritethrough);
    UINT64 Number = 0;

    MatchCleanCopies (Original);
    if (Round == 2) {
      RigCorrupt (Original, PartLeafSet, -1);
    }
    while (RunOutOfMemory (Original, Number)) {
      Number++;
    }
    CHECK (Number > 15);
    RigFree (Original);
  }
}

TEST (AReadOnlyDriveGivesAReadOnlyVolume)
{
  for (UINTN Round = 0; Round < 3; Round++) {
    RIG *Rig = SmallPair (BcacheStateClean, BcacheModeWritethrough);

    ((Round == 0) ? &Rig->Cache : &Rig->Backing)->Device.ReadOnly = TRUE;
    Rig->WithoutCache = Round == 2;
    RigBoot (Rig);
    RigCheckReads (Rig, NULL);
    CheckRefusesWrites (Rig);
    RigFree (Rig);
  }
}
