/** @file
  MdePkg's memory functions over the C library's.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef HOST_BASE_MEMORY_LIB_H_
#define HOST_BASE_MEMORY_LIB_H_

#include <Base.h>
#include <string.h>

STATIC inline VOID *
CopyMem (OUT VOID *Destination, IN CONST VOID *Source, IN UINTN Length)
{
  return (Length == 0) ? Destination : memmove (Destination, Source, Length);
}

STATIC inline VOID *
ZeroMem (OUT VOID *Buffer, IN UINTN Length)
{
  return (Length == 0) ? Buffer : memset (Buffer, 0, Length);
}

STATIC inline INTN
CompareMem (IN CONST VOID *First, IN CONST VOID *Second, IN UINTN Length)
{
  return (Length == 0) ? 0 : memcmp (First, Second, Length);
}

STATIC inline BOOLEAN
IsZeroBuffer (IN CONST VOID *Buffer, IN UINTN Length)
{
  CONST UINT8 *Bytes = Buffer;

  return (Length == 0) || ((Bytes[0] == 0) && (memcmp (Bytes, Bytes + 1, Length - 1) == 0));
}

#endif
