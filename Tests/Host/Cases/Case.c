/** @file
  library-tests NAME: runs one case.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Case.h"

STATIC struct {
  CONST CHAR8 *Name;
  VOID (*Run) (VOID);
} mCases[256];
STATIC UINTN mCaseCount;

VOID
Offer (CONST CHAR8 *Name, VOID (*Run) (VOID))
{
  mCases[mCaseCount].Name = Name;
  mCases[mCaseCount++].Run = Run;
}

VOID
MatchCleanCopies (RIG *Rig)
{
  UINT8 Bytes[SECTOR];

  for (UINT64 Sector = 0; Sector < Rig->Size / SECTOR; Sector++) {
    if (Rig->Homes[Sector].Place == BcachePlaceClean) {
      DrivePeek (&Rig->Cache, Rig->Homes[Sector].CacheSector * SECTOR, SECTOR, Bytes);
      DrivePoke (&Rig->Backing, (Rig->Image.Geometry.DataOffset + Sector) * SECTOR, SECTOR, Bytes);
    }
  }
}

RIG *
SmallPair (BCACHE_STATE State, BCACHE_MODE Mode)
{
  RECIPE Recipe = SmallRecipe ();
  RIG *Rig;

  Recipe.Geometry.State = State;
  Recipe.Geometry.Mode = Mode;
  Recipe.DirtyPercent = (State == BcacheStateClean) ? 0 : 50;
  Rig = RigGenerate (&Recipe);
  if (State == BcacheStateClean) {
    MatchCleanCopies (Rig);
  }
  return Rig;
}

RIG *
DirtyPair (VOID)
{
  return SmallPair (BcacheStateDirty, BcacheModeWriteback);
}

RIG *
BeginByHand (VOID)
{
  RECIPE Recipe = SmallRecipe ();

  return RigBegin (&Recipe.Geometry);
}

NODE
WriteNode (RIG *Rig, PART_KIND Kind, UINT64 End, CONST KEY *Keys, UINTN Count)
{
  NODE Node = ImageBeginNode (&Rig->Image, Kind, (End == LAST_SECTOR) ? LAST_INODE : 0, End);

  ImageAddSet (&Rig->Image, &Node, Keys, Count);
  return Node;
}

VOID
FinishByHand (RIG *Rig, KEY Root, UINT64 Level, CONST KEY *Journal, UINTN Count)
{
  Rig->Image.Root = Root;
  Rig->Image.RootLevel = Level;
  ImageAddEntry (&Rig->Image, Journal, Count);
  ImageWriteTables (&Rig->Image);
}

BCACHE_EXTENT
ExtentAt (RIG *Rig, UINT64 Sector)
{
  BCACHE_EXTENT Extent;

  CHECK_OK (VolumeLookup (&Rig->Volume, (Sector - Rig->Image.Geometry.DataOffset) * SECTOR, SECTOR, &Extent));
  return Extent;
}

VOID
CheckRefusesWrites (RIG *Rig)
{
  STATIC CONST UINT8 Block[SIZE_4KB];

  CHECK (!VolumeIsWritable (&Rig->Volume));
  CHECK_EQUAL (VolumeWrite (&Rig->Volume, 0, sizeof (Block), Block), BcacheNotAllowed);
  CHECK_EQUAL (VolumeDetach (&Rig->Volume), BcacheNotAllowed);
  if ((Rig->Volume.Map != NULL) && (VerdictOf (Rig) != VerdictCached)) {
    CHECK_EQUAL (BcacheWrite (Rig->Volume.Map, 0, sizeof (Block), Block), BcacheNotAllowed);
    CHECK_EQUAL (BcacheWriteBack (Rig->Volume.Map), BcacheNotAllowed);
  }
  CHECK_EQUAL (Rig->Cache.Writes + Rig->Backing.Writes, 0);
  CHECK (!Rig->Volume.Written);
}

int
main (int Count, char **Arguments)
{
  for (UINTN Index = 0; (Count == 2) && (Index < mCaseCount); Index++) {
    if (strcmp (Arguments[1], mCases[Index].Name) == 0) {
      mCases[Index].Run ();
      return 0;
    }
  }
  fputs ("usage: library-tests NAME\n", stderr);
  return 2;
}
