/** @file
  A box drawn over the form while the browser waits for an action.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Setup.h"

#include <Library/BaseLib.h>
#include <Library/BaseMemoryLib.h>
#include <Library/PrintLib.h>
#include <Library/UefiBootServicesTableLib.h>

#define TEXT_WIDTH 64
#define BOX_WIDTH  (TEXT_WIDTH + 4)
#define BAR_WIDTH  50
#define BOX_COLOUR (EFI_WHITE | EFI_BACKGROUND_BLUE)

// Always the same size, and tall enough to cover the browser's own box for typing.
#define BOX_HEIGHT     11
#define FIRST_TEXT_ROW 2
#define FOOTER_ROW     (BOX_HEIGHT - 3)

STATIC VOID
DrawRow (IN UINTN Row, IN CONST CHAR8 *Text, IN UINTN Length)
{
  EFI_SIMPLE_TEXT_OUTPUT_PROTOCOL *Out = gST->ConOut;
  UINTN Attribute = (UINTN)Out->Mode->Attribute;
  BOOLEAN IsEdge = (Row == 0) || (Row == BOX_HEIGHT - 1);
  CHAR16 Line[BOX_WIDTH + 1];
  UINTN Columns = 80;
  UINTN Rows = 25;

  SetMem16 (Line, sizeof (Line), IsEdge ? BOXDRAW_HORIZONTAL : L' ');
  Line[0] = !IsEdge ? BOXDRAW_VERTICAL : (Row == 0) ? BOXDRAW_DOWN_RIGHT : BOXDRAW_UP_RIGHT;
  Line[BOX_WIDTH - 1] = !IsEdge ? BOXDRAW_VERTICAL : (Row == 0) ? BOXDRAW_DOWN_LEFT : BOXDRAW_UP_LEFT;
  Line[BOX_WIDTH] = L'\0';
  for (UINTN Index = 0; Index < MIN (Length, TEXT_WIDTH); Index++) {
    Line[Index + 2] = (CHAR16)Text[Index];
  }

  Out->QueryMode (Out, (UINTN)Out->Mode->Mode, &Columns, &Rows);
  Out->EnableCursor (Out, FALSE);
  Out->SetCursorPosition (Out, (Columns - BOX_WIDTH) / 2, ((Rows - BOX_HEIGHT) / 2) - 1 + Row);
  Out->SetAttribute (Out, BOX_COLOUR);
  Out->OutputString (Out, Line);
  Out->SetAttribute (Out, Attribute);
}

VOID
PopupShow (IN CONST CHAR8 *Text)
{
  for (UINTN Row = 0; Row < BOX_HEIGHT; Row++) {
    CONST CHAR8 *Start = Text;

    DrawRow (Row, Start, ((Row >= FIRST_TEXT_ROW) && (Row < FOOTER_ROW)) ? ClientTakeLine (&Text, TEXT_WIDTH) : 0);
  }
}

VOID
PopupProgress (IN CONST CLIENT_ACTION *Action, IN UINTN Percent)
{
  CHAR8 Bar[TEXT_WIDTH + 1];

  Bar[0] = '[';
  SetMem (Bar + 1, BAR_WIDTH, '.');
  SetMem (Bar + 1, Percent * BAR_WIDTH / 100, '#');
  AsciiSPrint (Bar + 1 + BAR_WIDTH, sizeof (Bar) - 1 - BAR_WIDTH, "] %u%%", (UINT32)Percent);
  DrawRow (FOOTER_ROW, Bar, AsciiStrLen (Bar));
}

VOID
PopupMessage (IN CONST CHAR8 *Message)
{
  STATIC CONST CHAR8 Footer[] = "Press Enter to continue.";
  EFI_INPUT_KEY Key;
  UINTN Event;

  // Keys pressed during the wait must not dismiss the outcome unread.
  while (!EFI_ERROR (gST->ConIn->ReadKeyStroke (gST->ConIn, &Key))) {
  }
  PopupShow (Message);
  DrawRow (FOOTER_ROW, Footer, sizeof (Footer) - 1);
  while (EFI_ERROR (gST->ConIn->ReadKeyStroke (gST->ConIn, &Key)) ||
         ((Key.UnicodeChar != CHAR_CARRIAGE_RETURN) && (Key.ScanCode != SCAN_ESC))) {
    gBS->WaitForEvent (1, &gST->ConIn->WaitForKey, &Event);
  }
}
