/** @file
  Prints the driver's lines, holding them until there is a console.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

#include <Guid/EventGroup.h>

#define RETRY_PERIOD 1000000 // 100 ms

typedef struct WAITING_LINE WAITING_LINE;

/// The text follows.
struct WAITING_LINE {
  WAITING_LINE *Next;
};

BOOLEAN gConsoleHeld;

STATIC WAITING_LINE *mWaiting;
STATIC EFI_EVENT mRetryEvent;
STATIC EFI_EVENT mReadyToBootEvent;
STATIC BOOLEAN mConsoleSeen;

/** The system table's console can exist long before any device is behind it, and swallows text until then. **/
STATIC BOOLEAN
HasConsole (VOID)
{
  EFI_HANDLE *Handles;
  UINTN Count;
  BOOLEAN Found = FALSE;

  if (
    (gST->ConOut != NULL) &&
    !EFI_ERROR (gBS->LocateHandleBuffer (ByProtocol, &gEfiSimpleTextOutProtocolGuid, NULL, &Count, &Handles))) {
    while (!Found && (Count > 0)) {
      Found = DevicePathFromHandle (Handles[--Count]) != NULL;
    }

    FreePool ((VOID *)Handles);
  }

  return Found;
}

STATIC VOID
Write (IN CONST CHAR8 *Line)
{
  CHAR16 Wide[VOLUME_MESSAGE_SIZE];
  UINTN Length;

  if (gST->ConOut == NULL) {
    return;
  }

  for (Length = 0; (Line[Length] != '\0') && (Length + 1 < ARRAY_SIZE (Wide)); Length++) {
    Wide[Length] = (CHAR16)Line[Length];
  }

  Wide[Length] = L'\0';
  gST->ConOut->OutputString (gST->ConOut, L"TierCache: ");
  gST->ConOut->OutputString (gST->ConOut, Wide);
  gST->ConOut->OutputString (gST->ConOut, L"\r\n");
}

STATIC VOID EFIAPI
WriteWaitingLines (IN EFI_EVENT Event OPTIONAL, IN VOID *Context OPTIONAL)
{
  WAITING_LINE *Line;

  gBS->SetTimer (mRetryEvent, TimerCancel, 0);
  while (mWaiting != NULL) {
    Line = mWaiting;
    mWaiting = Line->Next;
    Write ((CHAR8 *)(Line + 1));
    FreePool (Line);
  }
}

/** Waits one more period after the first console, since each further one clears the screen as it connects. **/
STATIC VOID EFIAPI
Retry (IN EFI_EVENT Event, IN VOID *Context)
{
  if (mConsoleSeen) {
    WriteWaitingLines (Event, Context);
  }

  mConsoleSeen = HasConsole ();
}

VOID
SayInPassing (IN CONST CHAR8 *Line)
{
  if (!gConsoleHeld && (mWaiting == NULL) && HasConsole ()) {
    Write (Line);
  }
}

VOID
Say (IN CONST CHAR8 *Line)
{
  EFI_TPL OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  UINTN Size = AsciiStrLen (Line) + 1;
  WAITING_LINE **Link = &mWaiting;

  if (!gConsoleHeld && HasConsole ()) {
    WriteWaitingLines (NULL, NULL);
    Write (Line);
  } else {
    while (*Link != NULL) {
      Link = &(*Link)->Next;
    }

    *Link = AllocateZeroPool (sizeof (WAITING_LINE) + Size);
    if (*Link != NULL) {
      CopyMem (*Link + 1, Line, Size);
      mConsoleSeen = FALSE;
      gBS->SetTimer (mRetryEvent, gConsoleHeld ? TimerCancel : TimerPeriodic, RETRY_PERIOD);
    }
  }

  gBS->RestoreTPL (OldTpl);
}

EFI_STATUS
ConsoleInit (VOID)
{
  EFI_STATUS Status = gBS->CreateEvent (EVT_TIMER | EVT_NOTIFY_SIGNAL, TPL_CALLBACK, Retry, NULL, &mRetryEvent);

  if (!EFI_ERROR (Status)) {
    Status = gBS->CreateEventEx (
      EVT_NOTIFY_SIGNAL, TPL_CALLBACK, WriteWaitingLines, NULL, &gEfiEventReadyToBootGuid, &mReadyToBootEvent);
    if (EFI_ERROR (Status)) {
      gBS->CloseEvent (mRetryEvent);
    }
  }

  return Status;
}

VOID
ConsoleUninit (VOID)
{
  WriteWaitingLines (NULL, NULL);
  gBS->CloseEvent (mReadyToBootEvent);
  gBS->CloseEvent (mRetryEvent);
}
