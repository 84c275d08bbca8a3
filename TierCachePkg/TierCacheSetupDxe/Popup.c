/** @file
  Boxes drawn over the form while the browser waits for an action.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Setup.h"

#include <Library/BaseLib.h>
#include <Library/BaseMemoryLib.h>
#include <Library/PrintLib.h>
#include <Library/UefiBootServicesTableLib.h>
#include <Library/UefiLib.h>

#define WIDTH      64
#define BAR_WIDTH  50
#define MAX_LINES  7
#define BOX_COLOUR (EFI_WHITE | EFI_BACKGROUND_BLUE)

typedef CHAR16 LINE[WIDTH + 3];

/// Pads every line alike, so that a later box covers an earlier one.
STATIC VOID
SetLine (OUT LINE Line, IN CONST CHAR8 *Text, IN UINTN Length)
{
  SetMem16 (Line, sizeof (LINE), L' ');
  for (UINTN Index = 0; Index < MIN (Length, WIDTH); Index++) {
    Line[Index + 1] = (CHAR16)Text[Index];
  }
  Line[WIDTH + 2] = L'\0';
}

/// Draws wrapped text, an empty line and a footer.
STATIC VOID
Draw (IN CONST CHAR8 *Text, IN CONST CHAR8 *Footer, OUT EFI_INPUT_KEY *Key OPTIONAL)
{
  LINE Lines[MAX_LINES];
  CHAR16 *Used[MAX_LINES] = { NULL };
  UINTN Count = 0;

  while ((*Text != '\0') && (Count < MAX_LINES - 2)) {
    CONST CHAR8 *Start = Text;

    SetLine (Lines[Count++], Start, ClientTakeLine (&Text, WIDTH));
  }
  SetLine (Lines[Count++], "", 0);
  SetLine (Lines[Count++], Footer, AsciiStrLen (Footer));
  while (Count-- > 0) {
    Used[Count] = Lines[Count];
  }
  CreatePopUp (BOX_COLOUR, Key, Used[0], Used[1], Used[2], Used[3], Used[4], Used[5], Used[6], NULL);
}

VOID
PopupProgress (IN CONST CLIENT_ACTION *Action, IN UINTN Percent)
{
  CHAR8 Bar[WIDTH + 1];

  Bar[0] = '[';
  SetMem (Bar + 1, BAR_WIDTH, '.');
  SetMem (Bar + 1, Percent * BAR_WIDTH / 100, '#');
  AsciiSPrint (Bar + 1 + BAR_WIDTH, sizeof (Bar) - 1 - BAR_WIDTH, "] %u%%", (UINT32)Percent);
  Draw (Action->Title, Bar, NULL);
}

VOID
PopupMessage (IN CONST CHAR8 *Message)
{
  EFI_INPUT_KEY Key;

  // Keys pressed during the wait must not dismiss the outcome unread.
  while (!EFI_ERROR (gST->ConIn->ReadKeyStroke (gST->ConIn, &Key))) {
  }
  do {
    Draw (Message, "Press Enter to continue.", &Key);
  } while ((Key.UnicodeChar != CHAR_CARRIAGE_RETURN) && (Key.ScanCode != SCAN_ESC));
}
