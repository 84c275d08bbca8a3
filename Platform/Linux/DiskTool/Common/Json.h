/** @file
  Writes JSON to standard output. Key is NULL at the top and inside an array.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef JSON_H_
#define JSON_H_

#include <Base.h>

/** Opens an object with '{' or an array with '['. **/
VOID
JsonOpen (IN CONST CHAR8 *Key OPTIONAL, IN CHAR8 Bracket);

/** Closes with '}' or ']'. The outermost also ends the line. **/
VOID
JsonClose (IN CHAR8 Bracket);

/** Writes a string, or null. The output is ASCII, and Python's os.fsencode() gives back every byte of a path. **/
VOID
JsonString (IN CONST CHAR8 *Key OPTIONAL, IN CONST CHAR8 *Value OPTIONAL);

VOID
JsonNumber (IN CONST CHAR8 *Key OPTIONAL, IN UINT64 Value);

VOID
JsonBoolean (IN CONST CHAR8 *Key OPTIONAL, IN BOOLEAN Value);

VOID
JsonUuid (IN CONST CHAR8 *Key OPTIONAL, IN CONST UINT8 *Uuid);

#endif
