/** @file
  Paragraphs out, one line in, and the manual page.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Tool.h"

#include <Library/BaseLib.h>
#include <Library/HiiLib.h>
#include <Library/MemoryAllocationLib.h>
#include <Library/PrintLib.h>
#include <Library/UefiBootServicesTableLib.h>
#include <Library/UefiHiiServicesLib.h>
#include <Library/UefiLib.h>
#include <Protocol/HiiPackageList.h>

#define WIDTH 79

/// Redirected input has no end-of-file key: it stays signalled and gives nothing.
#define MAX_EMPTY_READS 100

VOID EFIAPI
Say (IN UINTN Indent, IN CONST CHAR8 *Format, ...)
{
  CHAR8 Text[CLIENT_TEXT_SIZE];
  CONST CHAR8 *Rest = Text;
  UINTN Margin = 0;
  VA_LIST Arguments;

  VA_START (Arguments, Format);
  AsciiVSPrint (Text, sizeof (Text), Format, Arguments);
  VA_END (Arguments);

  do {
    CONST CHAR8 *Line = Rest;
    UINTN Length = ClientTakeLine (&Rest, WIDTH - Margin);

    Print (L"%*a%.*a\n", Margin, "", Length, Line);
    Margin = Indent;
  } while (*Rest != '\0');
}

VOID
ReadLine (OUT CHAR16 *Line, IN UINTN Count)
{
  EFI_INPUT_KEY Key;
  UINTN Length = 0;
  UINTN EmptyReads = 0;
  UINTN Event;

  while (TRUE) {
    gBS->WaitForEvent (1, &gST->ConIn->WaitForKey, &Event);
    if (EFI_ERROR (gST->ConIn->ReadKeyStroke (gST->ConIn, &Key))) {
      if (++EmptyReads < MAX_EMPTY_READS) {
        continue;
      }
      Key.ScanCode = SCAN_ESC;
    }
    if (Key.ScanCode == SCAN_ESC) {
      Length = 0;
      break;
    }
    if ((Key.UnicodeChar == CHAR_CARRIAGE_RETURN) || (Key.UnicodeChar == CHAR_LINEFEED)) {
      break;
    }
    if ((Key.UnicodeChar == CHAR_BACKSPACE) && (Length > 0)) {
      Length--;
      Print (L"\b \b");
    } else if ((Key.UnicodeChar >= L' ') && (Length + 1 < Count)) {
      Line[Length++] = Key.UnicodeChar;
      Print (L"%c", Key.UnicodeChar);
    }
  }
  Line[Length] = L'\0';
  Print (L"\n");
}

STATIC VOID
PrintManual (IN CONST CHAR16 *Page)
{
  CONST CHAR16 *End;

  for (CONST CHAR16 *Line = Page; (End = StrStr (Line, L"\r\n")) != NULL; Line = End + 2) {
    if (*Line != L'.') {
      Print (L"%.*s\n", (UINTN)(End - Line), Line);
    } else if (StrnCmp (Line, L".SH", 3) == 0) {
      Print (L"\n");
    }
  }
}

SHELL_STATUS
ShowHelp (VOID)
{
  EFI_HII_PACKAGE_LIST_HEADER *Packages;
  EFI_HII_HANDLE Hii;
  CHAR16 *Page;

  if (
    EFI_ERROR (gBS->HandleProtocol (gImageHandle, &gEfiHiiPackageListProtocolGuid, (VOID **)&Packages)) ||
    EFI_ERROR (gHiiDatabase->NewPackageList (gHiiDatabase, Packages, NULL, &Hii))) {
    return SHELL_OUT_OF_RESOURCES;
  }
  Page = HiiGetString (Hii, STRING_TOKEN (STR_HELP), NULL);
  HiiRemovePackages (Hii);
  if (Page == NULL) {
    return SHELL_OUT_OF_RESOURCES;
  }
  PrintManual (Page);
  FreePool (Page);
  return SHELL_SUCCESS;
}
