/** @file
  Writes JSON to standard output.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Json.h"
#include "Common/Letters.h"

#include <Library/TextLib.h>
#include <stdio.h>

STATIC int mDepth;
STATIC BOOLEAN mHasItem;

STATIC VOID
WriteQuoted (IN CONST CHAR8 *Text)
{
  putchar ('"');
  while (*Text != '\0') {
    UINT32 Letter = LetterNext (&Text);

    if ((Letter == '"') || (Letter == '\\')) {
      printf ("\\%c", (int)Letter);
    } else if ((Letter >= ' ') && (Letter <= '~')) {
      putchar ((int)Letter);
    } else if (Letter <= 0xFFFF) {
      printf ("\\u%04x", Letter);
    } else {
      printf ("\\u%04x\\u%04x", 0xD800 + ((Letter - 0x10000) >> 10), 0xDC00 + (Letter & 0x3FF));
    }
  }

  putchar ('"');
}

STATIC VOID
StartItem (IN CONST CHAR8 *Key OPTIONAL)
{
  if (mDepth > 0) {
    printf ("%s\n%*s", mHasItem ? "," : "", 2 * mDepth, "");
  }

  if (Key != NULL) {
    WriteQuoted (Key);
    printf (": ");
  }

  mHasItem = TRUE;
}

VOID
JsonOpen (IN CONST CHAR8 *Key OPTIONAL, IN CHAR8 Bracket)
{
  StartItem (Key);
  putchar (Bracket);
  mDepth++;
  mHasItem = FALSE;
}

VOID
JsonClose (IN CHAR8 Bracket)
{
  mDepth--;
  if (mHasItem) {
    printf ("\n%*s", 2 * mDepth, "");
  }

  printf ("%c%s", Bracket, (mDepth == 0) ? "\n" : "");
  mHasItem = TRUE;
}

VOID
JsonString (IN CONST CHAR8 *Key OPTIONAL, IN CONST CHAR8 *Value OPTIONAL)
{
  StartItem (Key);
  if (Value == NULL) {
    printf ("null");
  } else {
    WriteQuoted (Value);
  }
}

VOID
JsonNumber (IN CONST CHAR8 *Key OPTIONAL, IN UINT64 Value)
{
  StartItem (Key);
  printf ("%llu", Value);
}

VOID
JsonBoolean (IN CONST CHAR8 *Key OPTIONAL, IN BOOLEAN Value)
{
  StartItem (Key);
  printf ("%s", Value ? "true" : "false");
}

VOID
JsonUuid (IN CONST CHAR8 *Key OPTIONAL, IN CONST UINT8 *Uuid)
{
  CHAR8 Buffer[40];
  TEXT Text = TextStart (Buffer, sizeof (Buffer));

  TextAppendUuid (&Text, Uuid);
  JsonString (Key, Buffer);
}
