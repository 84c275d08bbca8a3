/** @file
  Text that is mostly UTF-8, but may hold any byte: a path, or a name from a drive.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef LETTERS_H_
#define LETTERS_H_

#include <Base.h>

/// A byte that is not UTF-8 is given as this plus its value, as Python does in file names.
#define LETTER_RAW_BYTE 0xDC00U

/** Returns the code point at *Text, which is not at its end, and moves past it. **/
UINT32
LetterNext (IN OUT CONST CHAR8 **Text);

/** Replaces with '?' each byte of a code that a terminal would obey. All other bytes stay. **/
VOID
LettersMakePlain (IN OUT CHAR8 *Text, IN BOOLEAN KeepLines);

#endif
