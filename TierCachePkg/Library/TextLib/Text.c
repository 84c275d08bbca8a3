/** @file
  Builds a line of plain ASCII in a fixed buffer.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/TextLib.h>

STATIC VOID
AppendCharacter (IN OUT TEXT *Text, IN CHAR8 Character)
{
  if (Text->Length + 1 < Text->Size) {
    Text->Buffer[Text->Length++] = Character;
    Text->Buffer[Text->Length] = '\0';
  }
}

TEXT
TextStart (OUT CHAR8 *Buffer, IN UINTN Size)
{
  TEXT Text = { Buffer, Size, 0 };

  Buffer[0] = '\0';
  return Text;
}

VOID
TextAppend (IN OUT TEXT *Text, IN CONST CHAR8 *String)
{
  while (*String != '\0') {
    AppendCharacter (Text, *String++);
  }
}

VOID
TextAppendNumber (IN OUT TEXT *Text, IN UINT64 Number)
{
  CHAR8 Digits[20];
  UINTN Count = 0;

  do {
    Digits[Count++] = (CHAR8)('0' + (Number % 10));
    Number /= 10;
  } while (Number != 0);

  while (Count > 0) {
    AppendCharacter (Text, Digits[--Count]);
  }
}

VOID
TextAppendSize (IN OUT TEXT *Text, IN UINT64 Bytes)
{
  STATIC CONST CHAR8 *CONST Units[] = { " bytes", " KiB", " MiB", " GiB", " TiB" };
  UINTN Unit = 0;

  // Two digits at least, so that rounding never adds more than a tenth.
  while ((Bytes >= 10ULL * SIZE_1KB) && (Unit + 1 < ARRAY_SIZE (Units))) {
    Bytes = ((Bytes - 1) / SIZE_1KB) + 1;
    Unit++;
  }

  TextAppendNumber (Text, Bytes);
  TextAppend (Text, Units[Unit]);
}

VOID
TextAppendUuid (IN OUT TEXT *Text, IN CONST UINT8 *Uuid)
{
  STATIC CONST CHAR8 Hex[] = "0123456789abcdef";
  UINTN Index;

  for (Index = 0; Index < 16; Index++) {
    if ((Index >= 4) && (Index <= 10) && (Index % 2 == 0)) {
      AppendCharacter (Text, '-');
    }

    AppendCharacter (Text, Hex[Uuid[Index] >> 4]);
    AppendCharacter (Text, Hex[Uuid[Index] & 0xF]);
  }
}

VOID
TextAppendUntrusted (IN OUT TEXT *Text, IN CONST VOID *Field, IN UINTN Size)
{
  CONST UINT8 *Bytes = Field;
  UINTN Start = 0;
  UINTN End = 0;

  while ((End < Size) && (Bytes[End] != 0)) {
    End++;
  }

  while ((End > 0) && (Bytes[End - 1] == ' ')) {
    End--;
  }

  while ((Start < End) && (Bytes[Start] == ' ')) {
    Start++;
  }

  for (; Start < End; Start++) {
    AppendCharacter (Text, (CHAR8)(((Bytes[Start] >= ' ') && (Bytes[Start] <= '~')) ? Bytes[Start] : '?'));
  }
}
