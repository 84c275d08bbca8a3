/** @file
  Builds a form's contents from ASCII text.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Setup.h"

#include <Guid/MdeModuleHii.h>
#include <Library/HiiLib.h>
#include <Library/PrintLib.h>

#define MAX_STRINGS     1024
#define MAX_WORD_LENGTH 16

STATIC EFI_FORM_ID mForm;
STATIC VOID *mStart;

/// HII cannot delete a string. Only one form shows at a time, so each reuses those of the last.
STATIC EFI_STRING_ID mStrings[MAX_STRINGS];
STATIC UINTN mStringsUsed;

STATIC EFI_STRING_ID
NewString (IN CONST CHAR8 *Text)
{
  CHAR16 Wide[CLIENT_TEXT_SIZE];
  EFI_STRING_ID Id;

  if ((Text[0] == '\0') || (mStringsUsed == MAX_STRINGS)) {
    return STRING_TOKEN (STR_EMPTY);
  }
  UnicodeSPrint (Wide, sizeof (Wide), L"%a", Text);
  Id = HiiSetString (gSetupHii, mStrings[mStringsUsed], Wide, NULL);
  if (Id == 0) {
    return STRING_TOKEN (STR_EMPTY);
  }
  mStrings[mStringsUsed++] = Id;
  return Id;
}

/// Returns a list of opcodes that starts with a label, or NULL.
STATIC VOID *
NewList (IN UINT16 Number)
{
  VOID *List = HiiAllocateOpCodeHandle ();
  EFI_IFR_GUID_LABEL *Label;

  if (List == NULL) {
    return NULL;
  }
  Label = (EFI_IFR_GUID_LABEL *)HiiCreateGuidOpCode (List, &gEfiIfrTianoGuid, NULL, sizeof (*Label));
  if (Label == NULL) {
    HiiFreeOpCodeHandle (List);
    return NULL;
  }
  Label->ExtendOpCode = EFI_IFR_EXTEND_OP_LABEL;
  Label->Number = Number;
  return List;
}

EFI_STATUS
LayoutBegin (IN EFI_FORM_ID Form)
{
  mForm = Form;
  mStringsUsed = 0;
  mStart = NewList (Form);
  return (mStart == NULL) ? EFI_OUT_OF_RESOURCES : EFI_SUCCESS;
}

EFI_STATUS
LayoutEnd (VOID)
{
  VOID *End = NewList (LABEL_END);
  EFI_STATUS Status = EFI_OUT_OF_RESOURCES;

  if (End != NULL) {
    Status = HiiUpdateForm (gSetupHii, &gSetupFormSetGuid, mForm, mStart, End);
    HiiFreeOpCodeHandle (End);
  }
  HiiFreeOpCodeHandle (mStart);
  return Status;
}

VOID
LayoutHeading (IN CONST CHAR8 *Text)
{
  HiiCreateSubTitleOpCode (mStart, NewString (Text), 0, 0, 0);
}

VOID EFIAPI
LayoutText (IN CONST CHAR8 *Format, ...)
{
  CHAR8 Text[CLIENT_TEXT_SIZE];
  VA_LIST Arguments;

  VA_START (Arguments, Format);
  AsciiVSPrint (Text, sizeof (Text), Format, Arguments);
  VA_END (Arguments);
  HiiCreateTextOpCode (mStart, NewString (Text), STRING_TOKEN (STR_EMPTY), 0);
}

VOID
LayoutRow (IN CONST CHAR8 *Label, IN CONST CHAR8 *Value)
{
  HiiCreateTextOpCode (mStart, NewString (Label), STRING_TOKEN (STR_EMPTY), NewString (Value));
}

VOID
LayoutLink (IN EFI_FORM_ID Form, IN EFI_QUESTION_ID Question, IN CONST CHAR8 *Text, IN CONST CHAR8 *Help)
{
  HiiCreateGotoOpCode (mStart, Form, NewString (Text), NewString (Help), EFI_IFR_FLAG_CALLBACK, Question);
}

VOID
LayoutButton (IN EFI_QUESTION_ID Question, IN CONST CHAR8 *Text, IN CONST CHAR8 *Help)
{
  HiiCreateActionOpCode (mStart, Question, NewString (Text), NewString (Help), EFI_IFR_FLAG_CALLBACK, 0);
}

VOID
LayoutField (IN EFI_QUESTION_ID Question, IN CONST CHAR8 *Text, IN CONST CHAR8 *Help)
{
  HiiCreateStringOpCode (
    mStart, Question, 0, 0, NewString (Text), NewString (Help), EFI_IFR_FLAG_CALLBACK, 0, 0, MAX_WORD_LENGTH, NULL);
}
