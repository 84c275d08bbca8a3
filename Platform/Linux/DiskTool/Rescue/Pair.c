/** @file
  Opens one or two drives, in either order, and finds the volume on them as firmware would.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Rescue/Pair.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "Common/LibraryServices.h"
#include "Common/Overwritten.h"
#include "Common/Refusal.h"

STATIC VOID
AddMember (IN OUT PAIR *Pair, IN CONST CHAR8 *Path, IN CONST PLACE *Place)
{
  PAIR_MEMBER *New = &Pair->Members[Pair->Count++];
  CONST CHAR8 *Drive = Place->Window.Parent->Name;

  *New = (PAIR_MEMBER){ .Member = Place->Member, .Window = Place->Window, .Path = Path, .Partition = Place->Partition };
  New->FullSize = Place->FullSize;
  if (Place->Partition == 0) {
    (void)snprintf (New->Name, sizeof (New->Name), "%s", Drive);
  } else {
    (void)snprintf (New->Name, sizeof (New->Name), "partition %u of %s", Place->Partition, Drive);
  }

  New->Window.Device.Name = New->Name;
  New->Member.Device = &New->Window.Device;
}

STATIC BOOLEAN
OpenDrive (IN OUT PAIR *Pair, IN CONST CHAR8 *Path)
{
  FILE_DEVICE *File = &Pair->Drives[Pair->DriveCount++];
  PLACE Whole = { .Member.Status = BcacheNotBcache };
  UINTN Before = Pair->Count;
  BOOLEAN Unreadable = FALSE;
  PLACES Places;

  if (!FileDeviceOpen (File, Path, 0) || !PlacesFind (&File->Device, &Places)) {
    return FALSE;
  }

  for (CONST PLACE *Place = Places.List; Place < Places.List + Places.Count; Place++) {
    Unreadable |= Place->Member.Status == BcacheReadFailed;
    if (BcacheIsMember (Place->Member.Status)) {
      AddMember (Pair, Path, Place);
    }
  }

  if (Pair->Count != Before) {
    return TRUE;
  }

  WindowOpen (&Whole.Window, &File->Device, 0, File->Device.Size);
  AddMember (Pair, Path, &Whole);
  return !Unreadable ||
         REFUSE (
           "cannot read the superblock of %s. If the drive is failing, image it with ddrescue first.", File->Name);
}

STATIC BOOLEAN
OpenDrives (IN OUT PAIR *Pair, IN CHAR8 *CONST *Paths, IN UINTN Count)
{
  if ((Count == 0) || (Count > PAIR_DRIVES)) {
    return REFUSE ("name a fast drive and its slow drive, or one of them.");
  }

  if ((Count > 1) && IsSameDevice (Paths[0], Paths[1])) {
    return REFUSE ("%s and %s are the same device. Name the fast drive and the slow drive.", Paths[0], Paths[1]);
  }

  return OpenDrive (Pair, Paths[0]) && ((Count == 1) || OpenDrive (Pair, Paths[1]));
}

/** Where there is no backing, takes a drive without members for one if it still holds a volume. **/
STATIC VOID
FindOverwritten (IN OUT PAIR *Pair)
{
  PAIR_MEMBER *End = Pair->Members + Pair->Count;
  BCACHE_MEMBER *Backing = NULL;
  OVERWRITTEN_CACHE Answer = OverwrittenOtherCache;

  for (PAIR_MEMBER *Each = Pair->Members; Each < End; Each++) {
    if (Each->Member.Role == BcacheRoleBacking) {
      return;
    }
  }

  for (PAIR_MEMBER *Each = Pair->Members; (Backing == NULL) && (Each < End); Each++) {
    if ((Each->Member.Status == BcacheNotBcache) && OverwrittenFind (Each->Member.Device, &Each->Member)) {
      Backing = &Each->Member;
    }
  }

  for (PAIR_MEMBER *Each = Pair->Members; (Backing != NULL) && (Answer == OverwrittenOtherCache) && (Each < End);
       Each++) {
    Answer = OverwrittenAskCache (&gLibraryServices, &Each->Member, Backing);
  }

  Pair->Overwritten = Backing != NULL;
  Pair->CacheAnswered = (Answer == OverwrittenComplete) || (Answer == OverwrittenDiffers);
}

/** The verdict is about a backing, best one whose cache is on the other drive; otherwise it is about a cache. **/
STATIC int
RankAsHead (IN CONST PAIR *Pair, IN CONST PAIR_MEMBER *Head)
{
  if (Head->Member.Status == BcacheNotBcache) {
    return 0;
  }

  if (Head->Member.Role == BcacheRoleCache) {
    return 1;
  }

  for (CONST PAIR_MEMBER *Other = Pair->Members; Other < Pair->Members + Pair->Count; Other++) {
    if ((Other->Path != Head->Path) && VolumeIsCacheOf (&Other->Member, &Head->Member)) {
      return 3;
    }
  }

  return 2;
}

/** Returns NULL, with a refusal, where that would be a guess. **/
STATIC BCACHE_MEMBER *
ChooseHead (IN PAIR *Pair)
{
  PAIR_MEMBER *End = Pair->Members + Pair->Count;
  PAIR_MEMBER *Head = Pair->Members;

  for (PAIR_MEMBER *Each = Pair->Members; Each < End; Each++) {
    Head = (RankAsHead (Pair, Each) > RankAsHead (Pair, Head)) ? Each : Head;
  }

  // Two clones get one verdict. Two unrelated backings would need one each.
  for (PAIR_MEMBER *Each = Head + 1; (Head->Member.Role == BcacheRoleBacking) && (Each < End); Each++) {
    if (
      (Each->Member.Role == BcacheRoleBacking) && (RankAsHead (Pair, Each) == RankAsHead (Pair, Head)) &&
      (memcmp (Each->Member.DeviceUuid, Head->Member.DeviceUuid, BCACHE_UUID_SIZE) != 0)) {
      RefusalSet (
        "%s and %s are both slow drives. Name one of them, with its fast drive.%s",
        Head->Name,
        Each->Name,
        ((Head->Partition | Each->Partition) != 0) ? " `losetup --find --partscan` gives an image's partitions names."
                                                   : "");
      return NULL;
    }
  }

  return &Head->Member;
}

PAIR *
PairOpen (IN CHAR8 *CONST *Paths, IN UINTN Count, IN VOLUME_CHOICE Choice)
{
  PAIR *Pair = AllocateOrExit (sizeof (*Pair));
  BCACHE_MEMBER *Members[PAIR_MEMBERS];
  BCACHE_MEMBER *Head = NULL;

  if (OpenDrives (Pair, Paths, Count)) {
    FindOverwritten (Pair);
    Head = ChooseHead (Pair);
  }

  if (Head == NULL) {
    PairClose (Pair);
    return NULL;
  }

  for (UINTN Index = 0; Index < Pair->Count; Index++) {
    Members[Index] = &Pair->Members[Index].Member;
    if (
      (Choice == VolumeChoiceSalvage) && Members[Index]->Plausible &&
      ((Members[Index] == Head) || VolumeIsCacheOf (Members[Index], Head))) {
      Members[Index]->Status = BcacheOk;
      Pair->Members[Index].Guessed = TRUE;
    }
  }

  VolumeOpen (&Pair->Volume, &gLibraryServices, Head, Members, Pair->Count, Choice);
  CutOffMeasure (&Pair->CutOff, &Pair->Volume, BASE_CR (Head, PAIR_MEMBER, Member)->FullSize);
  return Pair;
}

VOID
PairClose (IN PAIR *Pair)
{
  CutOffClose (&Pair->CutOff);
  VolumeClose (&Pair->Volume);
  while (Pair->DriveCount > 0) {
    FileDeviceClose (&Pair->Drives[--Pair->DriveCount]);
  }

  free (Pair);
}
