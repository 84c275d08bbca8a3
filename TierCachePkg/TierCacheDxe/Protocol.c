/** @file
  The public protocol, through which the setup page and the shell tool see and act.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Survey.h"

STATIC_ASSERT (VerdictSalvage == TIER_CACHE_VERDICT_SALVAGE, "verdicts are passed on as they are");
STATIC_ASSERT (sizeof (((TIER_CACHE_VOLUME *)0)->Message) == VOLUME_MESSAGE_SIZE, "DescribeDisk() fills it");
STATIC_ASSERT (
  (sizeof (TIER_CACHE_MODULE) == 240) && (sizeof (TIER_CACHE_FINDING) == 280) && (sizeof (TIER_CACHE_VOLUME) == 760),
  "the protocol's layout is a public promise");

STATIC SURVEY *mSurvey;
STATIC UINT64 mLastId;
STATIC TIER_CACHE_PROGRESS mProgress;
STATIC VOID *mProgressContext;

VOID
ForgetSurvey (VOID)
{
  if (mSurvey != NULL) {
    FreePool (mSurvey);
    mSurvey = NULL;
  }
}

STATIC EFI_STATUS EFIAPI
Scan (IN TIER_CACHE_PROTOCOL *This)
{
  gConsoleHeld = TRUE;
  Rescan ();
  gConsoleHeld = FALSE;
  ForgetSurvey ();
  mSurvey = TakeSurvey (NULL);
  return (mSurvey != NULL) ? EFI_SUCCESS : EFI_OUT_OF_RESOURCES;
}

/** Copies as much of a structure as the caller knows of. Known is 0 if there is no such item. **/
STATIC EFI_STATUS
CopyToCaller (IN CONST VOID *Item, IN UINTN Known, IN UINTN Size, OUT VOID *Buffer)
{
  if (Buffer == NULL) {
    return EFI_INVALID_PARAMETER;
  }

  ZeroMem (Buffer, Size);
  CopyMem (Buffer, Item, MIN (Known, Size));
  return (Known != 0) ? EFI_SUCCESS : EFI_NOT_FOUND;
}

STATIC EFI_STATUS EFIAPI
GetModule (IN TIER_CACHE_PROTOCOL *This, IN UINTN Index, IN UINTN Size, OUT TIER_CACHE_MODULE *Module)
{
  TIER_CACHE_MODULE Item;

  ZeroMem (&Item, sizeof (Item));
  return CopyToCaller (
    &Item, ((mSurvey != NULL) && SurveyModule (mSurvey, Index, &Item)) ? sizeof (Item) : 0, Size, Module);
}

STATIC EFI_STATUS EFIAPI
GetFinding (IN TIER_CACHE_PROTOCOL *This, IN UINTN Index, IN UINTN Size, OUT TIER_CACHE_FINDING *Finding)
{
  TIER_CACHE_FINDING Item;

  ZeroMem (&Item, sizeof (Item));
  return CopyToCaller (
    &Item, ((mSurvey != NULL) && SurveyFinding (mSurvey, Index, &Item)) ? sizeof (Item) : 0, Size, Finding);
}

STATIC VOID
ListDisk (IN OUT DISK *Disk, OUT TIER_CACHE_VOLUME *Item)
{
  CONST VOLUME *Volume = &Disk->Volume;

  if (Disk->Id == 0) {
    Disk->Id = ++mLastId;
  }

  Item->Id = Disk->Id;
  Item->Actions = OfferedActions (Disk);
  Item->Verdict = (UINT8)Volume->Verdict;
  CopyMem (Item->Uuid, Disk->Head->Bcache.DeviceUuid, sizeof (Item->Uuid));
  VolumeName (Volume, Item->Name, sizeof (Item->Name));
  DescribeDisk (Disk, Item->Message);
  if (Volume->Cache != NULL) {
    CopyMem (Item->Cache, MEMBER_OF (Volume->Cache)->Name, sizeof (Disk->Head->Name));
  }

  if (Volume->Backing != NULL) {
    CopyMem (Item->Backing, Disk->Head->Name, sizeof (Disk->Head->Name));
  }

  if ((Volume->Backing != NULL) && (Volume->Backing->Status == BcacheOk)) {
    Item->Flags |= TIER_CACHE_VOLUME_HAS_BACKING;
    Item->Size = Volume->Backing->VolumeSize;
    Item->State = (UINT8)Volume->Backing->State;
    Item->Mode = (UINT8)Volume->Backing->Mode;
  }

  if (Volume->Map != NULL) {
    Item->Flags |= TIER_CACHE_VOLUME_RECONSTRUCTED;
    Item->DirtyBytes = Volume->Figures.DirtyBytes;
    Item->JournalEntries = Volume->Figures.JournalEntries;
    Item->JournalKeys = Volume->Figures.JournalKeys;
    Item->Nodes = Volume->Figures.Nodes;
    Item->Microseconds = Disk->Microseconds;
  }

  if (DiskIsServing (Disk)) {
    Item->Flags |= TIER_CACHE_VOLUME_READABLE | (Disk->Media.ReadOnly ? 0 : TIER_CACHE_VOLUME_WRITABLE);
  }
}

STATIC EFI_STATUS EFIAPI
GetVolume (IN TIER_CACHE_PROTOCOL *This, IN UINTN Index, IN UINTN Size, OUT TIER_CACHE_VOLUME *Volume)
{
  EFI_TPL OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  DISK *Disk = FirstDisk ();
  TIER_CACHE_VOLUME Item;

  while ((Disk != NULL) && (Index-- > 0)) {
    Disk = NextDisk (Disk);
  }

  ZeroMem (&Item, sizeof (Item));
  if (Disk != NULL) {
    ListDisk (Disk, &Item);
  }

  gBS->RestoreTPL (OldTpl);
  return CopyToCaller (&Item, (Disk != NULL) ? sizeof (Item) : 0, Size, Volume);
}

STATIC VOID
PassProgressOn (IN BCACHE_TASK Task, IN UINT64 Done, IN UINT64 Total)
{
  if (mProgress != NULL) {
    mProgress (mProgressContext, Done, Total);
  }
}

STATIC EFI_STATUS EFIAPI
Act (
  IN TIER_CACHE_PROTOCOL *This,
  IN UINT64 Id,
  IN UINT32 Action,
  IN TIER_CACHE_PROGRESS Progress OPTIONAL,
  IN VOID *Context OPTIONAL,
  OUT CHAR8 *Reason)
{
  EFI_STATUS Status = EFI_NOT_FOUND;
  EFI_TPL OldTpl;
  DISK *Disk;

  if ((Id == 0) || (Reason == NULL)) {
    return EFI_INVALID_PARAMETER;
  }

  OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  for (Disk = FirstDisk (); (Disk != NULL) && (Disk->Id != Id); Disk = NextDisk (Disk)) {
  }

  if (Disk != NULL) {
    mProgress = Progress;
    mProgressContext = Context;
    gConsoleHeld = TRUE;
    Status = PerformAction (Disk, Action, PassProgressOn, Reason);
    gConsoleHeld = FALSE;
    DEBUG ((DEBUG_INFO, LOG_PREFIX "action %u: %r\n", Action, Status));
    PublishHandOff ();
  }

  gBS->RestoreTPL (OldTpl);
  return Status;
}

TIER_CACHE_PROTOCOL gTierCache = { TIER_CACHE_PROTOCOL_REVISION, Scan, GetModule, GetFinding, GetVolume, Act };
