/** @file
  Stands between all images and the boot services that allocate, to count leaks and to inject failures.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "VolumeTest.h"

#define MAX_RECORDS 65536

typedef struct {
  UINTN Address;
  BOOLEAN ByDriver;
} RECORD;

STATIC EFI_BOOT_SERVICES mReal;
STATIC RECORD *mRecords;
STATIC UINTN mRecordCount;
STATIC UINTN mDriverBase;
STATIC UINTN mDriverSize;
STATIC UINTN mUntilFailure;
STATIC BOOLEAN mFailed;

STATIC BOOLEAN
IsDriver (IN VOID *Caller)
{
  return (BOOLEAN)((UINTN)Caller - mDriverBase < mDriverSize);
}

STATIC BOOLEAN
MustFail (IN VOID *Caller)
{
  if (IsDriver (Caller) && mUntilFailure != 0 && --mUntilFailure == 0) {
    mFailed = TRUE;
    return TRUE;
  }

  return FALSE;
}

/// Records the address that a service has stored at Result.
STATIC EFI_STATUS
Remember (IN EFI_STATUS Status, IN VOID *Result, IN VOID *Caller)
{
  EFI_TPL Tpl;

  Tpl = gBS->RaiseTPL (TPL_HIGH_LEVEL);
  if (!EFI_ERROR (Status) && *(UINTN *)Result != 0 && mRecordCount < MAX_RECORDS) {
    mRecords[mRecordCount].Address = *(UINTN *)Result;
    mRecords[mRecordCount++].ByDriver = IsDriver (Caller);
  }

  gBS->RestoreTPL (Tpl);
  return Status;
}

STATIC VOID
Forget (IN UINTN Address)
{
  EFI_TPL Tpl;
  UINTN Index;

  Tpl = gBS->RaiseTPL (TPL_HIGH_LEVEL);
  for (Index = mRecordCount; Index-- > 0;) {
    if (mRecords[Index].Address == Address) {
      CopyMem (&mRecords[Index], &mRecords[--mRecordCount], sizeof (RECORD));
      break;
    }
  }

  gBS->RestoreTPL (Tpl);
}

/// The body of a hook for a service that hands something out.
#define WATCHED(Call, Result)                                                                                          \
  (MustFail (RETURN_ADDRESS (0)) ? EFI_OUT_OF_RESOURCES : Remember (mReal.Call, (Result), RETURN_ADDRESS (0)))

STATIC EFI_STATUS EFIAPI
HookAllocatePool (IN EFI_MEMORY_TYPE Type, IN UINTN Size, OUT VOID **Buffer)
{
  return WATCHED (AllocatePool (Type, Size, Buffer), Buffer);
}

STATIC EFI_STATUS EFIAPI
HookAllocatePages (IN EFI_ALLOCATE_TYPE How, IN EFI_MEMORY_TYPE Type, IN UINTN Pages, IN OUT EFI_PHYSICAL_ADDRESS *Base)
{
  return WATCHED (AllocatePages (How, Type, Pages, Base), Base);
}

STATIC EFI_STATUS EFIAPI
HookCreateEvent (IN UINT32 Type, IN EFI_TPL Tpl, IN EFI_EVENT_NOTIFY Notify, IN VOID *Context, OUT EFI_EVENT *Event)
{
  return WATCHED (CreateEvent (Type, Tpl, Notify, Context, Event), Event);
}

STATIC EFI_STATUS EFIAPI
HookCreateEventEx (
  IN UINT32 Type,
  IN EFI_TPL Tpl,
  IN EFI_EVENT_NOTIFY Notify,
  IN CONST VOID *Context,
  IN CONST EFI_GUID *Group,
  OUT EFI_EVENT *Event)
{
  return WATCHED (CreateEventEx (Type, Tpl, Notify, Context, Group, Event), Event);
}

STATIC EFI_STATUS EFIAPI
HookLocateHandleBuffer (
  IN EFI_LOCATE_SEARCH_TYPE How, IN EFI_GUID *Protocol, IN VOID *Key, OUT UINTN *Count, OUT EFI_HANDLE **Handles)
{
  return WATCHED (LocateHandleBuffer (How, Protocol, Key, Count, Handles), Handles);
}

STATIC EFI_STATUS EFIAPI
HookOpenProtocolInformation (
  IN EFI_HANDLE Handle, IN EFI_GUID *Protocol, OUT EFI_OPEN_PROTOCOL_INFORMATION_ENTRY **Entries, OUT UINTN *Count)
{
  return WATCHED (OpenProtocolInformation (Handle, Protocol, Entries, Count), Entries);
}

STATIC EFI_STATUS EFIAPI
HookFreePool (IN VOID *Buffer)
{
  Forget ((UINTN)Buffer);
  return mReal.FreePool (Buffer);
}

STATIC EFI_STATUS EFIAPI
HookFreePages (IN EFI_PHYSICAL_ADDRESS Base, IN UINTN Pages)
{
  Forget ((UINTN)Base);
  return mReal.FreePages (Base, Pages);
}

STATIC EFI_STATUS EFIAPI
HookCloseEvent (IN EFI_EVENT Event)
{
  Forget ((UINTN)Event);
  return mReal.CloseEvent (Event);
}

VOID
WatchAllocations (IN BOOLEAN Watch)
{
  EFI_TPL Tpl;

  if (!Watch) {
    Tpl = gBS->RaiseTPL (TPL_HIGH_LEVEL);
    CopyMem (gBS, &mReal, sizeof (mReal));
    gBS->RestoreTPL (Tpl);
    FreePool (mRecords);
    return;
  }

  mRecords = AllocatePool (MAX_RECORDS * sizeof (RECORD));
  mRecordCount = 0;
  CopyMem (&mReal, gBS, sizeof (mReal));
  gBS->FreePool = HookFreePool;
  gBS->FreePages = HookFreePages;
  gBS->CloseEvent = HookCloseEvent;
  gBS->AllocatePool = HookAllocatePool;
  gBS->AllocatePages = HookAllocatePages;
  gBS->CreateEvent = HookCreateEvent;
  gBS->CreateEventEx = HookCreateEventEx;
  gBS->LocateHandleBuffer = HookLocateHandleBuffer;
  gBS->OpenProtocolInformation = HookOpenProtocolInformation;
}

VOID
SetWatchedDriver (IN EFI_HANDLE Image)
{
  EFI_LOADED_IMAGE_PROTOCOL *Loaded;

  mDriverSize = 0;
  if (!EFI_ERROR (gBS->HandleProtocol (Image, &gEfiLoadedImageProtocolGuid, (VOID **)&Loaded))) {
    mDriverBase = (UINTN)Loaded->ImageBase;
    mDriverSize = (UINTN)Loaded->ImageSize;
  }
}

BOOLEAN
FailAllocation (IN UINTN Nth)
{
  BOOLEAN Failed;

  Failed = mFailed;
  mFailed = FALSE;
  mUntilFailure = Nth;
  return Failed;
}

OUTSTANDING
CountOutstanding (VOID)
{
  OUTSTANDING Count = { 0, 0 };
  EFI_TPL Tpl;
  UINTN Index;

  Tpl = gBS->RaiseTPL (TPL_HIGH_LEVEL);
  for (Index = 0; Index < mRecordCount; Index++) {
    Count.Driver += mRecords[Index].ByDriver;
    Count.Others += !mRecords[Index].ByDriver;
  }

  gBS->RestoreTPL (Tpl);
  return Count;
}
