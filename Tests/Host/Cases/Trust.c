/** @file
  When a cache is trusted: the stop stamp, new UUIDs, and writes that a power cut left half done.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

#define STARTS 7

STATIC RIG *
StampedPair (BCACHE_STATE State, BCACHE_MODE Mode, UINT64 Stamp)
{
  RIG *Rig = SmallPair (State, Mode);

  RigEdit (Rig, PartCacheSuperblock, 0, SuperSequence, 8, STARTS);
  RigEdit (Rig, PartBackingSuperblock, 0, SuperSequence, 8, Stamp);
  return Rig;
}

STATIC BOOLEAN
Says (CONST RIG *Rig, CONST CHAR8 *Phrase)
{
  CHAR8 Line[VOLUME_MESSAGE_SIZE];

  VolumeDescribe (&Rig->Volume, Line, sizeof (Line));
  return strstr (Line, Phrase) != NULL;
}

TEST (ACacheThatHasMovedOnCountsOnlyWhereTheBackingNeedsIt)
{
  STATIC CONST UINT64 Stamps[] = { BCACHE_STAMP_NONE, STARTS, STARTS - 1, STARTS + 1, BCACHE_STAMP_RUNNING };

  for (UINTN Number = 0; Number < ARRAY_SIZE (Stamps) * 8; Number++) {
    BCACHE_MODE Mode = Number % 4;
    BCACHE_STATE State = (Number / 4 % 2 == 0) ? BcacheStateClean : BcacheStateDirty;
    RIG *Rig = StampedPair (State, Mode, Stamps[Number / 8]);
    UINT8 *Backing;

    CONTEXT ("combination %zu", Number);
    DrivePoke (&Rig->Backing, 16 * SECTOR + RigFind (Rig, BcachePlaceClean), 8, "restored");
    Backing = RigBackingContents (Rig);
    if ((Number / 8 < 2) || (State == BcacheStateDirty) || (Mode == BcacheModeWriteback)) {
      CHECK_BOOT (Rig, VerdictCached, BcacheOk);
    } else {
      CHECK_BOOT (Rig, VerdictDegraded, BcacheMovedOn);
      CHECK (Says (Rig, "running uncached. Linux attaches") && !Says (Rig, "warning"));
      RigCheckReads (Rig, Backing);
    }
    free (Backing);
    RigFree (Rig);
  }
}

TEST (AfterAPowerCutTheFirstWriteGivesAUuidThatNoCacheLists)
{
  RIG *Rig = StampedPair (BcacheStateStale, BcacheModeWritethrough, BCACHE_STAMP_RUNNING);
  UINT8 Data[SIZE_4KB] = "new";

  CHECK_BOOT (Rig, VerdictUncached, BcacheOk);
  CHECK (Says (Rig, "was not shut down in good order"));
  CHECK_OK (VolumeWrite (&Rig->Volume, 0, sizeof (Data), Data));
  CHECK_OK (VolumeWrite (&Rig->Volume, 0, sizeof (Data), Data));
  CHECK_EQUAL (Rig->Backing.Writes, 3);
  CHECK_BOOT (Rig, VerdictUncached, BcacheOk);
  CHECK_EQUAL (Rig->BackingMember.Sequence, BCACHE_STAMP_RUNNING);
  CHECK (BcacheUuidsAreRelated (Rig->BackingMember.DeviceUuid, Rig->Image.BackingUuid));
  CHECK (!BcacheUuidsAreRelated (Rig->BackingMember.DeviceUuid, Rig->CacheMember.DeviceUuid));

  // Stock Linux attaches the cache, writes "clean", and is reset before it has retired the old slot.
  RigEdit (Rig, PartBackingSuperblock, 0, SuperFlags, 8, (UINT64)BcacheStateClean << 61);
  RigEdit (Rig, PartBackingSuperblock, 0, SuperSequence, 8, BCACHE_STAMP_NONE);
  CHECK_BOOT (Rig, VerdictDegraded, BcacheNotListed);
  RigFree (Rig);
}

TEST (JournalledCleanDataReachesTheBackingAndNothingElseDoes)
{
  RIG *Rig = BeginByHand ();
  UINT64 Pointers[3];
  KEY Keys[3];
  CHAR8 Seen[4];

  // One clean key in the btree, then a clean and a dirty one in the journal.
  for (UINTN Index = 0; Index < 3; Index++) {
    Pointers[Index] = ImageAllocateData (&Rig->Image, 8);
    Keys[Index] = MakeKey (0, 16 + 8 * Index, 8, Index == 2, Pointers[Index]);
    DrivePoke (&Rig->Cache, BCACHE_POINTER_SECTOR (Pointers[Index]) * SECTOR, 4, "new");
    DrivePoke (&Rig->Backing, (16 + 8 * Index) * SECTOR, 4, "old");
  }
  FinishByHand (Rig, WriteNode (Rig, PartLeafSet, LAST_SECTOR, Keys, 1).Key, 0, Keys + 1, 2);
  CHECK_BOOT (Rig, VerdictCached, BcacheOk);
  CHECK_OK (BcacheFinishJournalledWrites (Rig->Volume.Map));
  DriveLosePower (&Rig->Backing, 0, &Rig->Random);
  for (UINTN Index = 0; Index < 3; Index++) {
    DrivePeek (&Rig->Backing, (16 + 8 * Index) * SECTOR, 4, Seen);
    CHECK (strcmp (Seen, (Index == 1) ? "new" : "old") == 0);
  }
  CHECK_EQUAL (Rig->Cache.Writes, 0);
  RigFree (Rig);
}

STATIC BOOLEAN
KeepFirstUuid (VOID *Context, CONST BCACHE_UUID_SLOT *Slot)
{
  memcpy (Context, Slot->DeviceUuid, BCACHE_UUID_SIZE);
  return FALSE;
}

TEST (SlotsAreListedEvenWhereTheBtreeIsDamaged)
{
  RIG *Rig = DirtyPair ();
  UINT8 Uuid[BCACHE_UUID_SIZE] = { 0 };

  RigCorrupt (Rig, PartInnerSet, 0);
  CHECK_BOOT (Rig, VerdictDirtyWithoutCache, BcacheBadNode);
  CHECK_OK (BcacheListSlots (&Rig->Host, &Rig->CacheMember, KeepFirstUuid, Uuid));
  CHECK (memcmp (Uuid, Rig->Image.BackingUuid, sizeof (Uuid)) == 0);
  RigEdit (Rig, PartEntry, -1, EntryTableKey, 8, 0);
  CHECK_EQUAL (BcacheListSlots (&Rig->Host, &Rig->CacheMember, KeepFirstUuid, Uuid), BcacheBadUuidTable);
  Rig->CacheMember.Initialised = FALSE;
  CHECK_EQUAL (BcacheListSlots (&Rig->Host, &Rig->CacheMember, KeepFirstUuid, Uuid), BcacheNeverRun);
  RigFree (Rig);
}
