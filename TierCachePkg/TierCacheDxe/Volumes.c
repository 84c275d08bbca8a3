/** @file
  Keeps one DISK for each volume that the members make.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

DISK *gDisks;

/** Returns a member that a write would go to, but that cannot be flushed; or NULL. **/
STATIC CONST MEMBER *
FindUnflushableMember (IN CONST DISK *Disk)
{
  VOLUME_VERDICT Verdict = Disk->Volume.Verdict;

  if ((Verdict != VerdictCached) && (Verdict != VerdictUncached) && (Verdict != VerdictDegraded)) {
    return NULL;
  }

  if (Disk->Head->Flusher.Method == FlushImpossible) {
    return Disk->Head;
  }

  return ((Verdict == VerdictCached) && (Disk->Cache->Flusher.Method == FlushImpossible)) ? Disk->Cache : NULL;
}

VOID
DescribeDisk (IN CONST DISK *Disk, OUT CHAR8 *Buffer)
{
  CONST MEMBER *Unflushable = FindUnflushableMember (Disk);
  TEXT Text = { Buffer, VOLUME_MESSAGE_SIZE, 0 };

  VolumeDescribe (&Disk->Volume, Buffer, VOLUME_MESSAGE_SIZE);
  Text.Length = AsciiStrLen (Buffer);
  if (Disk->Volume.Verdict == VerdictCached) {
    TextAppend (&Text, ", ");
    TextAppendNumber (&Text, (Disk->Microseconds + 999) / 1000);
    TextAppend (&Text, " ms");
  }

  if (Unflushable != NULL) {
    TextAppend (&Text, ". Read-only until Linux starts, as firmware cannot flush ");
    TextAppend (&Text, Unflushable->Name);
  }
}

EFI_STATUS
ReopenDisk (IN OUT DISK *Disk, IN VOLUME_CHOICE Choice)
{
  EFI_TPL OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  EFI_STATUS Status = WithdrawDisk (Disk);
  CHAR8 Line[VOLUME_MESSAGE_SIZE];
  VOLUME *Volume = &Disk->Volume;

  if (!EFI_ERROR (Status)) {
    VolumeClose (Volume);
    BeginWork (NULL);
    VolumeOpen (Volume, &gHost, &Disk->Head->Bcache, gMembers, gMemberCount, Choice);
    Disk->Microseconds = EndWork ();
    Disk->Cache = ((Volume->Backing != NULL) && (Volume->Cache != NULL)) ? MEMBER_OF (Volume->Cache) : NULL;
    Disk->Blocked = FALSE;
    DescribeDisk (Disk, Line);
    Say (Line);
    Status = VolumeIsReadable (Volume) ? PublishDisk (Disk) : EFI_SUCCESS;
    if (EFI_ERROR (Status)) {
      Say ("firmware would not take that volume's disk. Restart the machine");
    }
  }

  gBS->RestoreTPL (OldTpl);
  return Status;
}

EFI_STATUS
RemoveDisk (IN DISK *Disk)
{
  EFI_STATUS Status = WithdrawDisk (Disk);
  DISK **Link = &gDisks;

  if (EFI_ERROR (Status)) {
    return Status;
  }

  while (*Link != Disk) {
    Link = &(*Link)->Next;
  }

  *Link = Disk->Next;
  VolumeClose (&Disk->Volume);
  FreePool (Disk);
  return EFI_SUCCESS;
}

STATIC DISK *
FindOutdatedDisk (VOID)
{
  DISK *Disk = gDisks;

  while ((Disk != NULL) && (Disk->Blocked || !VolumeIsOutdated (&Disk->Volume, gMembers, gMemberCount))) {
    Disk = Disk->Next;
  }

  return Disk;
}

STATIC MEMBER *
FindHeadWithoutDisk (VOID)
{
  DISK *Disk;
  UINTN Index;

  for (Index = 0; Index < gMemberCount; Index++) {
    Disk = gDisks;
    while ((Disk != NULL) && (&Disk->Head->Bcache != gMembers[Index])) {
      Disk = Disk->Next;
    }

    if ((Disk == NULL) && VolumeIsHeadedBy (gMembers[Index], gMembers, gMemberCount)) {
      return MEMBER_OF (gMembers[Index]);
    }
  }

  return NULL;
}

BOOLEAN
DisksNeedSettling (VOID)
{
  return (FindOutdatedDisk () != NULL) || (FindHeadWithoutDisk () != NULL);
}

/** Makes one change, because publishing a disk can bring new members. Returns FALSE when there is no more to do. **/
STATIC BOOLEAN
SettleOneDisk (VOID)
{
  DISK *Disk = FindOutdatedDisk ();
  DISK **Link;
  MEMBER *Head;

  if (Disk != NULL) {
    if (EFI_ERROR (RemoveDisk (Disk))) {
      Disk->Blocked = TRUE;
      Say ("a member or clone of a volume in use has appeared, so that volume is stopped. Restart the machine");
    }

    return TRUE;
  }

  Head = FindHeadWithoutDisk ();
  if (Head == NULL) {
    return FALSE;
  }

  Disk = AllocateZeroPool (sizeof (*Disk));
  if (Disk == NULL) {
    Say ("a volume is not started, for lack of memory");
    return FALSE;
  }

  Link = &gDisks;
  while (*Link != NULL) {
    Link = &(*Link)->Next;
  }

  *Link = Disk;
  Disk->Head = Head;
  (VOID) ReopenDisk (Disk, VolumeChoiceNone);
  return TRUE;
}

VOID
SettleDisks (VOID)
{
  STATIC BOOLEAN Settling;
  EFI_TPL OldTpl;

  // Connecting controllers starts this driver again. Those calls only add members.
  if (Settling) {
    return;
  }

  Settling = TRUE;
  ConnectStorage ();
  OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  while (SettleOneDisk ()) {
  }

  ExplainNewDisks ();
  PublishHandOff ();
  Settling = FALSE;
  gBS->RestoreTPL (OldTpl);
}
