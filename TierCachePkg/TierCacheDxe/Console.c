/** @file
  Prints the driver's messages. They are queued until a console exists.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

#include <Guid/EventGroup.h>

#define RETRY_PERIOD 1000000 // 100 ms

#define LINE_PREFIX "TierCache: "

/// The longest message, with the prefix and a line end.
#define LINE_SIZE (sizeof (LINE_PREFIX) + VOLUME_MESSAGE_SIZE + 2)

#define QUEUED_LINE_SIGNATURE SIGNATURE_32 ('T', 'C', 'q', 'l')

typedef struct {
  UINT32 Signature;
  LIST_ENTRY Link;
  CHAR16 Text[LINE_SIZE];
} QUEUED_LINE;

BOOLEAN gConsoleHeld;

STATIC LIST_ENTRY mQueue = INITIALIZE_LIST_HEAD_VARIABLE (mQueue);
STATIC EFI_EVENT mRetryEvent;
STATIC EFI_EVENT mReadyToBootEvent;
STATIC BOOLEAN mConsoleSeen;

/** The system table's console can exist long before any device is behind it, and discards text until then. **/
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

/** Fills LINE_SIZE characters. **/
STATIC VOID
FormatLine (OUT CHAR16 *Line, IN CONST CHAR8 *Format, IN VA_LIST Arguments)
{
  CHAR8 Message[VOLUME_MESSAGE_SIZE];

  AsciiVSPrint (Message, sizeof (Message), Format, Arguments);
  UnicodeSPrintAsciiFormat (Line, LINE_SIZE * sizeof (CHAR16), LINE_PREFIX "%a\n", Message);
}

STATIC VOID
Write (IN CHAR16 *Line)
{
  if (gST->ConOut != NULL) {
    gST->ConOut->OutputString (gST->ConOut, Line);
  }
}

STATIC VOID EFIAPI
WriteQueuedLines (IN EFI_EVENT Event OPTIONAL, IN VOID *Context OPTIONAL)
{
  QUEUED_LINE *Line;

  gBS->SetTimer (mRetryEvent, TimerCancel, 0);
  while (!IsListEmpty (&mQueue)) {
    Line = CR (GetFirstNode (&mQueue), QUEUED_LINE, Link, QUEUED_LINE_SIGNATURE);
    RemoveEntryList (&Line->Link);
    Write (Line->Text);
    FreePool (Line);
  }
}

/** Waits one more period after the first console, since each further one clears the screen as it connects. **/
STATIC VOID EFIAPI
Retry (IN EFI_EVENT Event, IN VOID *Context)
{
  if (mConsoleSeen) {
    WriteQueuedLines (Event, Context);
  }

  mConsoleSeen = HasConsole ();
}

VOID EFIAPI
SayNowOrNever (IN CONST CHAR8 *Format, ...)
{
  CHAR16 Line[LINE_SIZE];
  VA_LIST Arguments;

  if (!gConsoleHeld && IsListEmpty (&mQueue) && HasConsole ()) {
    VA_START (Arguments, Format);
    FormatLine (Line, Format, Arguments);
    VA_END (Arguments);
    Write (Line);
  }
}

STATIC VOID
Enqueue (IN CONST CHAR16 *Text)
{
  QUEUED_LINE *Line = LOG_IF_NULL (AllocatePool (sizeof (*Line)));

  if (Line != NULL) {
    Line->Signature = QUEUED_LINE_SIGNATURE;
    StrCpyS (Line->Text, ARRAY_SIZE (Line->Text), Text);
    InsertTailList (&mQueue, &Line->Link);
    mConsoleSeen = FALSE;
    gBS->SetTimer (mRetryEvent, gConsoleHeld ? TimerCancel : TimerPeriodic, RETRY_PERIOD);
  }
}

VOID EFIAPI
Say (IN CONST CHAR8 *Format, ...)
{
  EFI_TPL OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  CHAR16 Line[LINE_SIZE];
  VA_LIST Arguments;

  VA_START (Arguments, Format);
  FormatLine (Line, Format, Arguments);
  VA_END (Arguments);
  if (!gConsoleHeld && HasConsole ()) {
    WriteQueuedLines (NULL, NULL);
    Write (Line);
  } else {
    Enqueue (Line);
  }

  gBS->RestoreTPL (OldTpl);
}

EFI_STATUS
ConsoleInit (VOID)
{
  EFI_STATUS Status =
    LOG_IF_ERROR (gBS->CreateEvent (EVT_TIMER | EVT_NOTIFY_SIGNAL, TPL_CALLBACK, Retry, NULL, &mRetryEvent));

  if (!EFI_ERROR (Status)) {
    Status = LOG_IF_ERROR (gBS->CreateEventEx (
      EVT_NOTIFY_SIGNAL, TPL_CALLBACK, WriteQueuedLines, NULL, &gEfiEventReadyToBootGuid, &mReadyToBootEvent));
    if (EFI_ERROR (Status)) {
      gBS->CloseEvent (mRetryEvent);
    }
  }

  return Status;
}

VOID
ConsoleUninit (VOID)
{
  WriteQueuedLines (NULL, NULL);
  gBS->CloseEvent (mReadyToBootEvent);
  gBS->CloseEvent (mRetryEvent);
}
