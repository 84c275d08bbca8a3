/** @file
  libFuzzer targets for the format library. --target=NAME picks one; --seeds=FOLDER writes its seeds.

  An input is two bytes that pick a generated pair and what to do with it, and then new bytes for
  those of its structures that the target covers. Checksums are repaired, so mutations get deep.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "../Host/Rig/Rig.h"

#define VARIANTS 8
#define HEADER   2
/// Room for a structure to grow by two keys.
#define SLACK 48
/// An input whose checksum starts with this keeps it, so that the checks of checksums are fuzzed too.
#define KEEP_CHECKSUM 0xFF

#define KIND(Kind) (1U << (Kind))

enum {
  DoSalvage = 1,
  DoWrite = 2,
  DoDetach = 4,
  DoFailRead = 8
};

STATIC CONST struct {
  CONST CHAR8 *Name;
  UINT32 Kinds;
} mTargets[] = {
  { "superblock", KIND (PartCacheSuperblock) | KIND (PartBackingSuperblock) },
  { "journal", KIND (PartEntry) },
  { "generations", KIND (PartGenerations) },
  { "uuid-table", KIND (PartUuidTable) },
  { "leaf", KIND (PartLeafSet) },
  { "inner-node", KIND (PartInnerSet) | KIND (PartFreedSet) },
  { "assembly", KIND (PartKindCount) - 1 },
};

STATIC UINT32 mKinds;
STATIC RIG *mPairs[VARIANTS];

STATIC RIG *
Generate (UINT64 Variant)
{
  RECIPE Recipe = SmallRecipe ();
  GEOMETRY *Plan = &Recipe.Geometry;

  Plan->Seed = Variant;
  Plan->BucketSize = (Variant == 3) ? 8 * SIZE_1KB : SIZE_4KB;
  // One variant has two generation buckets.
  Plan->CacheSize = Plan->BucketSize * ((Variant == 5) ? 1400 : 128);
  Plan->BackingSize = SIZE_64KB;
  Plan->CacheBlock = (Variant == 3) ? SIZE_4KB : SECTOR;
  Plan->BackingBlock = (Variant % 4 == 3) ? SIZE_4KB : SECTOR;
  Plan->DataOffset = (Variant == 2) ? 21 : 16;
  Plan->JournalBuckets = 3;
  Plan->Inode = Variant % 3;
  Plan->State = (Variant == 4) ? BcacheStateClean : BcacheStateDirty;
  Plan->Discard = Variant == 6;
  Plan->LogBuckets = Variant == 1;
  Plan->UnseededSets = Variant % 2 == 0;
  Recipe.Extents = (Variant == 0) ? 4 : 16;
  Recipe.LeafKeys = 4;
  Recipe.Fanout = 2 + Variant % 3;
  Recipe.Entries = (Variant == 6) ? 10 : 3;
  Recipe.DeadEntries = (Variant == 3) ? 4 : Variant;
  Recipe.VarySizes = TRUE;
  Recipe.Hazards = HazardsWild;
  return RigGenerate (&Recipe);
}

/// How many bytes of an input go to a part.
STATIC UINTN
Share (CONST IMAGE *Image, CONST PART *Part)
{
  if ((mKinds & KIND (Part->Kind)) == 0) {
    return 0;
  }
  if (Part->Kind == PartGenerations) {
    return 40 + 3 * 128;
  }
  if (Part->Kind == PartUuidTable) {
    return 128 * (Image->Geometry.Inode + 2);
  }
  return MIN (Part->Length + SLACK, ALIGN_VALUE (Part->Length, SECTOR));
}

STATIC VOID
Apply (RIG *Rig, CONST UINT8 *Data, UINTN Size)
{
  for (UINTN Index = 0; Index < Rig->Image.PartCount; Index++) {
    CONST PART *Part = &Rig->Image.Parts[Index];
    UINTN Length = MIN (Size, Share (&Rig->Image, Part));

    if (Length != 0) {
      DrivePoke (RigDriveOf (Rig, Part), Part->Offset, Length, Data);
      if (Data[0] != KEEP_CHECKSUM) {
        RigReseal (Rig, Part);
      }
      Data += Length;
      Size -= Length;
    }
  }
}

/// Checks that the extents tile the volume and lie inside the cache, and returns a digest of them.
STATIC UINT64
Walk (RIG *Rig)
{
  UINT64 Size = Rig->BackingMember.VolumeSize;
  UINT64 Digest = 0;
  BCACHE_EXTENT Extent;

  for (UINT64 Offset = 0; Offset < Size; Offset += Extent.Length) {
    CHECK_OK (VolumeLookup (&Rig->Volume, Offset, Size - Offset, &Extent));
    CHECK ((Extent.Length != 0) && (Extent.Length <= Size - Offset) && (Extent.Length % SECTOR == 0));
    CHECK (!Extent.Uncertain || !VolumeIsWritable (&Rig->Volume));
    if (Extent.Place != BcachePlaceBacking) {
      CHECK (Extent.CacheOffset >= 2 * SIZE_4KB);
      CHECK (
        Extent.CacheOffset + Extent.Length <= SECTOR * Rig->CacheMember.BucketSectors * Rig->CacheMember.BucketCount);
    }
    Digest += Extent.CacheOffset + Extent.Length + Extent.Place;
    Digest = NextRandom (&Digest);
  }
  return Digest;
}

/// Whatever the metadata says, a write must not reach it, and a detach must not change the volume's bytes.
STATIC VOID
Use (RIG *Rig, UINT8 Actions)
{
  STATIC UINT8 Before[SIZE_64KB];
  STATIC UINT8 After[SIZE_64KB];
  UINT64 Size = Rig->BackingMember.VolumeSize;
  UINT64 Digest = Walk (Rig);

  if (!VolumeIsWritable (&Rig->Volume)) {
    VolumeRead (&Rig->Volume, 0, Size, Before);
    CHECK_EQUAL (VolumeWrite (&Rig->Volume, 0, Size, Before), BcacheNotAllowed);
    return;
  }
  if ((Actions & DoWrite) != 0) {
    BOOLEAN Cached = Rig->Volume.Verdict == VerdictCached;

    FillPattern (3, 0, Size, Before);
    CHECK_OK (VolumeWrite (&Rig->Volume, 0, Size, Before));
    CHECK_EQUAL (RigBoot (Rig), Cached ? VerdictCached : VerdictUncached);
    CHECK_EQUAL (Walk (Rig), Digest);
  }
  CHECK_OK (VolumeRead (&Rig->Volume, 0, Size, Before));
  if ((Actions & DoDetach) != 0) {
    CHECK_OK (VolumeDetach (&Rig->Volume));
    CHECK_EQUAL (RigBoot (Rig), VerdictUncached);
    CHECK_OK (VolumeRead (&Rig->Volume, 0, Size, After));
    CHECK (memcmp (Before, After, Size) == 0);
  }
}

int
LLVMFuzzerTestOneInput (CONST UINT8 *Data, UINTN Size)
{
  CHAR8 Message[VOLUME_MESSAGE_SIZE];
  RIG *Rig;

  if (Size < HEADER) {
    return 0;
  }
  Rig = RigClone (mPairs[Data[0] % VARIANTS]);
  Apply (Rig, Data + HEADER, Size - HEADER);
  // Otherwise the fuzzer learns the next "random" UUID, and gives it to the cache.
  Rig->Random = PlainCrc (0, Data, Size);
  Rig->LargestAllocation = 8 * SIZE_1MB;
  Rig->Choice = ((Data[1] & DoSalvage) != 0) ? VolumeChoiceSalvage : VolumeChoiceNone;
  // Never the superblock's read: the next boot would find a drive that this one did not.
  Rig->Cache.FailRead = ((Data[1] & DoFailRead) != 0) ? 1 + Data[0] / VARIANTS : NEVER;
  RigBoot (Rig);
  Rig->Cache.FailRead = NEVER;

  VolumeDescribe (&Rig->Volume, Message, sizeof (Message));
  CHECK (strlen (Message) + 1 < sizeof (Message));
  for (CONST CHAR8 *Character = Message; *Character != '\0'; Character++) {
    CHECK ((*Character >= ' ') && (*Character <= '~'));
  }
  if (VolumeIsReadable (&Rig->Volume)) {
    Use (Rig, Data[1]);
  }
  RigFree (Rig);
  return 0;
}

STATIC VOID
WriteSeed (CONST CHAR8 *Folder, UINT8 Variant, UINT8 Actions)
{
  RIG *Rig = mPairs[Variant];
  CHAR8 Path[SIZE_4KB];
  FILE *File;

  snprintf (Path, sizeof (Path), "%s/seed-%u-%u", Folder, Variant, Actions);
  File = fopen (Path, "wb");
  CHECK (File != NULL);
  fputc (Variant, File);
  fputc (Actions, File);
  for (UINTN Index = 0; Index < Rig->Image.PartCount; Index++) {
    CONST PART *Part = &Rig->Image.Parts[Index];
    UINTN Length = Share (&Rig->Image, Part);
    UINT8 Bytes[SIZE_4KB];

    DrivePeek (RigDriveOf (Rig, Part), Part->Offset, Length, Bytes);
    fwrite (Bytes, 1, Length, File);
  }
  CHECK (fclose (File) == 0);
}

STATIC CONST CHAR8 *
Option (char **Arguments, CONST CHAR8 *Prefix)
{
  for (; *Arguments != NULL; Arguments++) {
    if (strncmp (*Arguments, Prefix, strlen (Prefix)) == 0) {
      return *Arguments + strlen (Prefix);
    }
  }
  return NULL;
}

int
LLVMFuzzerInitialize (CONST int *Count, char ***Arguments)
{
  CONST CHAR8 *Target = Option (*Arguments, "--target=");
  CONST CHAR8 *Folder = Option (*Arguments, "--seeds=");

  CHECK ((*Count > 1) && (Target != NULL));
  for (UINTN Index = 0; Index < ARRAY_SIZE (mTargets); Index++) {
    mKinds |= (strcmp (Target, mTargets[Index].Name) == 0) ? mTargets[Index].Kinds : 0;
  }
  CHECK (mKinds != 0);
  for (UINT8 Variant = 0; Variant < VARIANTS; Variant++) {
    mPairs[Variant] = Generate (Variant);
    if (Folder != NULL) {
      WriteSeed (Folder, Variant, DoSalvage);
      WriteSeed (Folder, Variant, DoWrite);
    }
  }
  return 0;
}
