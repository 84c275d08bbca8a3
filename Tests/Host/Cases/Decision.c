/** @file
  The decision table, written again as data, and the line that each row prints.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/TextLib.h>

#include "Case.h"

// A row has, for each fact, the set of values that fit.
#define ANY      0xFF
#define NO       1
#define YES      2
#define IS(Item) (1 << (Item))

#define CLEAN    IS (BcacheStateClean)
#define DIRTY    IS (BcacheStateDirty)
#define RELEASED (IS (BcacheStateNone) | IS (BcacheStateStale))
#define BACK     IS (BcacheModeWriteback)
#define AGREES   IS (VolumeChoiceRunUncached)
#define SALVAGES IS (VolumeChoiceSalvage)

enum {
  Backing,
  Cache,
  Unsupported,
  Usable,
  Doubtful,
  State,
  Mode,
  Choice,
  FactCount
};

STATIC CONST struct {
  UINT8 Fits[FactCount];
  VOLUME_VERDICT Verdict;
} mTable[] = {
  { { NO, NO, ANY, ANY, ANY, ANY, ANY, ANY }, VerdictNotClaimed },
  { { ANY, ANY, YES, ANY, ANY, ANY, ANY, ANY }, VerdictUnsupported },
  { { NO, YES, ANY, ANY, ANY, ANY, ANY, ANY }, VerdictCacheOnly },
  { { ANY, ANY, ANY, ANY, ANY, RELEASED, ANY, ANY }, VerdictUncached },
  { { ANY, YES, ANY, YES, YES, ANY, ANY, ANY }, VerdictReadOnly },
  { { ANY, YES, ANY, YES, ANY, ANY, ANY, ANY }, VerdictCached },
  { { ANY, ANY, ANY, ANY, ANY, DIRTY, ANY, SALVAGES }, VerdictSalvage },
  { { ANY, ANY, ANY, ANY, ANY, DIRTY, ANY, ANY }, VerdictDirtyWithoutCache },
  { { ANY, ANY, ANY, ANY, ANY, CLEAN, BACK, AGREES }, VerdictDegraded },
  { { ANY, ANY, ANY, ANY, ANY, CLEAN, BACK, SALVAGES }, VerdictSalvage },
  { { ANY, ANY, ANY, ANY, ANY, CLEAN, BACK, ANY }, VerdictNeedsConsent },
  { { ANY, ANY, ANY, ANY, ANY, CLEAN, ANY, ANY }, VerdictDegraded },
};

STATIC VOLUME_VERDICT
LookUp (CONST UINTN *Facts)
{
  for (UINTN Row = 0;; Row++) {
    UINTN Fact = 0;

    CHECK (Row < ARRAY_SIZE (mTable));
    while ((Fact < FactCount) && ((mTable[Row].Fits[Fact] & IS (Facts[Fact])) != 0)) {
      Fact++;
    }
    if (Fact == FactCount) {
      return mTable[Row].Verdict;
    }
  }
}

TEST (EveryCombinationOfFacts)
{
  STATIC CONST UINTN Values[FactCount] = { 2, 2, 2, 2, 2, 4, 4, 3 };

  for (UINTN Number = 0; Number < 32 * 4 * 4 * 3; Number++) {
    UINTN Is[FactCount];

    for (UINTN Fact = 0, Rest = Number; Fact < FactCount; Rest /= Values[Fact++]) {
      Is[Fact] = Rest % Values[Fact];
    }
    CONTEXT ("combination %zu", Number);
    CHECK_EQUAL (
      VolumeDecide (&(VOLUME_FACTS){ .HasBacking = Is[Backing],
                                     .HasCache = Is[Cache],
                                     .Unsupported = Is[Unsupported],
                                     .CacheUsable = Is[Usable],
                                     .CacheDoubtful = Is[Doubtful],
                                     .State = Is[State],
                                     .Mode = Is[Mode],
                                     .Choice = Is[Choice] }),
      LookUp (Is));
  }
}

STATIC CONST struct {
  CONST CHAR8 *Name;
  BOOLEAN Readable;
  BOOLEAN Writable;
  CONST CHAR8 *Outcome;
  CONST CHAR8 *Advice;
} mRows[VerdictCount] = {
  { "not-claimed", FALSE, FALSE, "no bcache superblock", "" },
  { "unsupported", FALSE, FALSE, "not started", "Linux live system" },
  { "cache-only", FALSE, FALSE, "detached or not visible", "Connect the slow drive" },
  { "uncached", TRUE, TRUE, "running uncached", "attach" },
  { "read-only", TRUE, FALSE, "read-only", "tiercache export" },
  { "cached", TRUE, TRUE, "replayed 12 journal keys, checked 5 nodes", "only in cache" },
  { "dirty-without-cache", FALSE, FALSE, "not started", "salvage" },
  { "needs-consent", FALSE, FALSE, "not started", "Run without the cache" },
  { "degraded", TRUE, TRUE, "warning", "Check the fast drive" },
  { "salvage", TRUE, FALSE, "read-only salvage", "run nothing from it" },
};

STATIC VOID
CheckRow (RIG *Rig, VOLUME_VERDICT Verdict, CONST CHAR8 *Culprit)
{
  CHAR8 Line[VOLUME_MESSAGE_SIZE];

  VolumeDescribe (&Rig->Volume, Line, sizeof (Line));
  CHECK_EQUAL (VerdictOf (Rig), Verdict);
  CHECK (strcmp (VolumeVerdictName (Verdict), mRows[Verdict].Name) == 0);
  CHECK_EQUAL (VolumeIsReadable (&Rig->Volume), mRows[Verdict].Readable);
  CHECK_EQUAL (VolumeIsWritable (&Rig->Volume), mRows[Verdict].Writable);
  CHECK ((strstr (Line, mRows[Verdict].Outcome) != NULL) && (strstr (Line, mRows[Verdict].Advice) != NULL));
  CHECK ((strstr (Line, "missing") == NULL) && (strstr (Line, "oot") == NULL));
  if ((Rig->Volume.Cause == BcacheCacheAbsent) && (Verdict != VerdictSalvage)) {
    CHECK ((strstr (Line, "inside LUKS") != NULL) && (strstr (Line, "'tiercache disable'") != NULL));
  }

  // The longest names of a volume and a drive must leave room for the rest.
  CHECK (strlen (Line) - strlen (Culprit) + BCACHE_LABEL_SIZE + 88 < VOLUME_MESSAGE_SIZE);
  CHECK ((Verdict == VerdictCached) || (strstr (Line, Culprit) != NULL));
  CHECK ((Rig->Volume.Cause == BcacheOk) || (strstr (Line, BcacheStatusText (Rig->Volume.Cause)) != NULL));
}

typedef enum {
  FoundHealthy,
  FoundAbsent,
  FoundNeverRun,
  FoundUnlisting,
  FoundDamaged,
  FoundDoubtful,
  FoundUnknown,
  FoundCount
} FOUND;

STATIC VOID
Arrange (RIG *Rig, FOUND Found)
{
  Rig->WithoutCache = Found == FoundAbsent;
  if (Found == FoundNeverRun) {
    RigEdit (Rig, PartCacheSuperblock, 0, SuperFlags, 8, 0);
  } else if (Found == FoundUnlisting) {
    RigErase (Rig, PartUuidTable, 0);
  } else if (Found == FoundDamaged) {
    RigCorrupt (Rig, PartInnerSet, 0);
  } else if ((Found == FoundDoubtful) || (Found == FoundUnknown)) {
    RigEdit (Rig, PartCacheSuperblock, 0, SuperVersion, 8, 5);
    RigEdit (Rig, PartCacheSuperblock, 0, SuperIncompatible, 8, (Found == FoundDoubtful) ? 1 : 4);
  }
}

/// The same table, reached from real superblocks and caches.
TEST (EveryPairGetsItsRowAndItsLine)
{
  UINT32 Seen = 0;
  RIG *Rig;

  for (UINTN Number = 0; Number < FoundCount * 4 * 4 * 3; Number++) {
    FOUND Found = Number / 48;
    UINTN Is[FactCount] = { TRUE,
                            Found != FoundAbsent,
                            Found == FoundUnknown,
                            (Found == FoundHealthy) || (Found == FoundDoubtful),
                            Found == FoundDoubtful,
                            Number % 4,
                            Number / 4 % 4,
                            Number / 16 % 3 };
    VOLUME_VERDICT Verdict = LookUp (Is);

    CONTEXT ("combination %zu", Number);
    Rig = SmallPair (Is[State], Is[Mode]);
    Arrange (Rig, Found);
    Rig->Choice = Is[Choice];
    RigBoot (Rig);
    CheckRow (
      Rig,
      Verdict,
      ((Found == FoundAbsent) || (Verdict == VerdictUncached)) ? "generated: slow drive" : "generated: fast drive");
    Seen |= IS (Verdict);
    RigFree (Rig);
  }
  CHECK_EQUAL (Seen | IS (VerdictNotClaimed) | IS (VerdictCacheOnly), IS (VerdictCount) - 1);

  Rig = DirtyPair ();
  RigErase (Rig, PartBackingSuperblock, 0);
  RigBoot (Rig);
  CheckRow (Rig, VerdictNotClaimed, "slow drive");
  VolumeOpen (
    &Rig->Volume, &Rig->Host, &Rig->CacheMember, &(BCACHE_MEMBER *){ &Rig->CacheMember }, 1, VolumeChoiceNone);
  CheckRow (Rig, VerdictCacheOnly, "fast drive");
  RigFree (Rig);
}

/// With the longest label and a long drive name, the advice at the end is still there.
TEST (NoLineIsCutShort)
{
  RIG *Rig = DirtyPair ();
  CHAR8 Name[96] = { 0 };
  CHAR8 Line[VOLUME_MESSAGE_SIZE];

  RigBoot (Rig);
  memset (Rig->BackingMember.Label, 'L', BCACHE_LABEL_SIZE);
  Rig->Cache.Device.Name = memset (Name, 'N', sizeof (Name) - 1);
  for (UINTN Number = 0; Number < 2 * VerdictCount * BcacheStatusCount; Number++) {
    VOLUME Volume = Rig->Volume;

    Volume.Cache = (Number % 2 == 0) ? NULL : Volume.Cache;
    Volume.Verdict = Number / 2 % VerdictCount;
    Volume.Cause = Number / 2 / VerdictCount;
    VolumeDescribe (&Volume, Line, sizeof (Line));
    CHECK (strlen (Line) < sizeof (Line) - 1);
  }
  RigFree (Rig);
}

TEST (EveryStatusHasItsOwnNameAndText)
{
  for (BCACHE_STATUS Status = 0; Status < BcacheStatusCount; Status++) {
    CHECK (strspn (BcacheStatusName (Status), "abcdefghijklmnopqrstuvwxyz-") == strlen (BcacheStatusName (Status)));
    CHECK (strchr (BcacheStatusText (Status), ' ') != NULL);
    for (BCACHE_STATUS Other = 0; Other < Status; Other++) {
      CHECK (strcmp (BcacheStatusName (Status), BcacheStatusName (Other)) != 0);
      CHECK (strcmp (BcacheStatusText (Status), BcacheStatusText (Other)) != 0);
    }
  }
  CHECK (strcmp (BcacheStateName (BcacheStateStale), "stale") == 0);
  CHECK (strcmp (BcacheModeName (BcacheModeWritearound), "writearound") == 0);
}

TEST (LabelsArePlainTextWhateverTheyHold)
{
  STATIC CONST struct {
    CHAR8 Label[BCACHE_LABEL_SIZE];
    CONST CHAR8 *Shown;
  } Labels[] = {
    { "\x1b[2J\r\n\a\x7f\xff", "?[2J?????" },
    { "%s%n%a\\\"", "%s%n%a\\\"" },
    { "  two words  ", "two words" },
    { "cut\0off", "cut" },
    { "0123456789abcdef0123456789ABCDEF", "0123456789abcdef0123456789ABCDEF" },
    { "    ", "01020304" },
    { "", "01020304" },
  };
  CHAR8 Line[VOLUME_MESSAGE_SIZE];

  for (UINTN Index = 0; Index < ARRAY_SIZE (Labels); Index++) {
    RIG *Rig = DirtyPair ();
    UINTN Length = strlen (Labels[Index].Shown);

    DrivePoke (&Rig->Backing, SIZE_4KB + SuperLabel, BCACHE_LABEL_SIZE, Labels[Index].Label);
    RigEdit (Rig, PartBackingSuperblock, 0, SuperDeviceUuid, 4, 0x04030201);
    RigBoot (Rig);
    VolumeDescribe (&Rig->Volume, Line, sizeof (Line));
    CHECK ((strncmp (Line, Labels[Index].Shown, Length) == 0) && (Line[Length] == ':'));
    RigFree (Rig);
  }
}

TEST (TextIsExactAndStaysInItsBuffer)
{
  STATIC CONST UINT64 Sizes[] = { 0, 10239, 10240, 10241, 14 * SIZE_1MB, 29260513280, MAX_UINT64 };
  STATIC CONST CHAR8 Whole[] = "0 bytes,10239 bytes,10 KiB,11 KiB,14 MiB,28 GiB,16777216 TiB,18446744073709551615,"
                               "30313233-3435-3637-3839-616263646566";

  for (UINTN Size = 1; Size <= sizeof (Whole); Size++) {
    CHAR8 *Buffer = MustAllocate (Size);
    TEXT Text = TextStart (Buffer, Size);

    for (UINTN Index = 0; Index < ARRAY_SIZE (Sizes); Index++) {
      TextAppendSize (&Text, Sizes[Index]);
      TextAppend (&Text, ",");
    }
    TextAppendNumber (&Text, MAX_UINT64);
    TextAppendUntrusted (&Text, ",x", 1);
    TextAppendUuid (&Text, (CONST UINT8 *)"0123456789abcdef");
    CHECK ((strlen (Buffer) == Size - 1) && (strncmp (Buffer, Whole, Size - 1) == 0));
    free (Buffer);
  }
}
