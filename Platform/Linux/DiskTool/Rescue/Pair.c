/** @file
  Opens one or two devices, in either order, as firmware would find them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Rescue/Pair.h"

#include <string.h>

#include "Common/LibraryServices.h"
#include "Common/Refusal.h"

/** The verdict is about the backing if there is one, and otherwise about the cache. **/
STATIC int
RankAsHead (IN CONST BCACHE_MEMBER *Member)
{
  if (Member->Status == BcacheNotBcache) {
    return 0;
  }

  return (Member->Role == BcacheRoleCache) ? 1 : 2;
}

STATIC BOOLEAN
OpenMember (IN OUT PAIR *Pair, IN CONST CHAR8 *Path, IN UINT32 Flags)
{
  FILE_DEVICE *File = &Pair->Files[Pair->Count];

  if (!FileDeviceOpen (File, Path, Flags)) {
    return FALSE;
  }

  if (BcacheProbe (&File->Device, &Pair->Members[Pair->Count++]) == BcacheReadFailed) {
    return REFUSE (
      "cannot read the superblock of %s. If the drive is failing, image it with ddrescue first.", File->Name);
  }

  return TRUE;
}

STATIC BOOLEAN
OpenMembers (IN OUT PAIR *Pair, IN CHAR8 *CONST *Paths, IN UINTN Count, IN UINT32 Flags)
{
  CONST BCACHE_MEMBER *Members = Pair->Members;

  if ((Count == 0) || (Count > PAIR_MEMBERS)) {
    return REFUSE ("name a fast drive and its slow drive, or one of them.");
  }

  if (Count == 1) {
    return OpenMember (Pair, Paths[0], Flags);
  }

  if (IsSameDevice (Paths[0], Paths[1])) {
    return REFUSE ("%s and %s are the same device. Name the fast drive and the slow drive.", Paths[0], Paths[1]);
  }

  if (!OpenMember (Pair, Paths[0], Flags) || !OpenMember (Pair, Paths[1], Flags)) {
    return FALSE;
  }

  // Two clones get one verdict. Two unrelated backings would need one each.
  if (
    (Members[0].Role == BcacheRoleBacking) && (Members[1].Role == BcacheRoleBacking) &&
    (memcmp (Members[0].DeviceUuid, Members[1].DeviceUuid, BCACHE_UUID_SIZE) != 0)) {
    return REFUSE (
      "%s and %s are both slow drives. Name one of them, with its fast drive.",
      Pair->Files[0].Name,
      Pair->Files[1].Name);
  }

  return TRUE;
}

BOOLEAN
PairOpen (OUT PAIR *Pair, IN CHAR8 *CONST *Paths, IN UINTN Count, IN UINT32 Flags, IN VOLUME_CHOICE Choice)
{
  BCACHE_MEMBER *Members[PAIR_MEMBERS] = { &Pair->Members[0], &Pair->Members[1] };
  BCACHE_MEMBER *Head = Members[0];

  memset (Pair, 0, sizeof (*Pair));
  if (!OpenMembers (Pair, Paths, Count, Flags)) {
    PairClose (Pair);
    return FALSE;
  }

  for (UINTN Index = 0; (Choice == VolumeChoiceSalvage) && (Index < MIN (Pair->Count, PAIR_MEMBERS)); Index++) {
    if (Members[Index]->Plausible) {
      Members[Index]->Status = BcacheOk;
      Pair->Guessed[Index] = TRUE;
    }
  }

  if ((Count > 1) && (RankAsHead (Members[1]) > RankAsHead (Head))) {
    Head = Members[1];
  }

  VolumeOpen (&Pair->Volume, &gLibraryServices, Head, Members, Pair->Count, Choice);
  VolumeDescribe (&Pair->Volume, Pair->Message, sizeof (Pair->Message));
  return TRUE;
}

VOID
PairClose (IN OUT PAIR *Pair)
{
  VolumeClose (&Pair->Volume);
  while (Pair->Count > 0) {
    FileDeviceClose (&Pair->Files[--Pair->Count]);
  }
}
