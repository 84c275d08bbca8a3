/** @file
  Builds a line of plain ASCII in a fixed buffer, alike in firmware and on the host.

  The buffer is always terminated; what does not fit is dropped.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TEXT_LIB_H_
#define TEXT_LIB_H_

#include <Base.h>

typedef struct {
  CHAR8 *Buffer;
  UINTN Size;
  UINTN Length;
} TEXT;

/** Returns an empty text over Buffer. Size is at least 1. **/
TEXT
TextStart (OUT CHAR8 *Buffer, IN UINTN Size);

/** Appends one of our own strings. **/
VOID
TextAppend (IN OUT TEXT *Text, IN CONST CHAR8 *String);

/** Appends a decimal number. **/
VOID
TextAppendNumber (IN OUT TEXT *Text, IN UINT64 Number);

/** Appends an amount such as "14 MiB", rounded up so that something never reads as nothing. **/
VOID
TextAppendSize (IN OUT TEXT *Text, IN UINT64 Bytes);

/** Appends 16 bytes in the usual UUID spelling, in the order in which they are stored. **/
VOID
TextAppendUuid (IN OUT TEXT *Text, IN CONST UINT8 *Uuid);

/**
  Appends a field from a disk or drive: up to its first NUL, without surrounding
  spaces, and with '?' for every byte that is not printable ASCII.
**/
VOID
TextAppendUntrusted (IN OUT TEXT *Text, IN CONST VOID *Field, IN UINTN Size);

#endif
