/** @file
  Text that is mostly UTF-8, but may hold any byte.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Letters.h"

#include <string.h>

UINT32
LetterNext (IN OUT CONST CHAR8 **Text)
{
  STATIC CONST UINT32 Least[] = { 0, 0x80, 0x800, 0x10000 };
  CONST UINT8 *Bytes = (CONST UINT8 *)(*Text)++;
  UINTN Following = (UINTN)(Bytes[0] >= 0xC0) + (Bytes[0] >= 0xE0) + (Bytes[0] >= 0xF0);
  UINT32 Letter = Bytes[0] & (0x7FU >> Following);

  if (Bytes[0] < 0x80) {
    return Bytes[0];
  }

  for (UINTN Index = 1; Index <= Following; Index++) {
    if ((Bytes[Index] & 0xC0) != 0x80) {
      return LETTER_RAW_BYTE + Bytes[0];
    }

    Letter = (Letter << 6) | (Bytes[Index] & 0x3F);
  }

  if ((Following == 0) || (Letter < Least[Following]) || (Letter > 0x10FFFF) || ((Letter & ~0x7FFU) == 0xD800)) {
    return LETTER_RAW_BYTE + Bytes[0];
  }

  *Text += Following;
  return Letter;
}

STATIC BOOLEAN
IsControl (IN UINT32 Letter)
{
  // A terminal that is set to Latin-1 obeys the raw bytes from 0x80 to 0x9F.
  if ((Letter & ~0xFFU) == LETTER_RAW_BYTE) {
    Letter -= LETTER_RAW_BYTE;
  }

  // The last two ranges change the direction of the text after them.
  return (Letter < ' ') || ((Letter >= 0x7F) && (Letter <= 0x9F)) || ((Letter >= 0x202A) && (Letter <= 0x202E)) ||
         ((Letter >= 0x2066) && (Letter <= 0x2069));
}

VOID
LettersMakePlain (IN OUT CHAR8 *Text, IN BOOLEAN KeepLines)
{
  for (CONST CHAR8 *Next = Text; *Text != '\0'; Text += Next - Text) {
    UINT32 Letter = LetterNext (&Next);

    if (IsControl (Letter) && !(KeepLines && (Letter == '\n'))) {
      memset (Text, '?', (UINTN)(Next - Text));
    }
  }
}
