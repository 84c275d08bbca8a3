/** @file
  The few MdePkg base types that our freestanding libraries use, so that they
  build on a Linux host without an EDK II tree.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef HOST_BASE_H_
#define HOST_BASE_H_

#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "On-disk structures are read in place, which needs a little-endian host"
#endif

typedef uint8_t UINT8;
typedef uint16_t UINT16;
typedef uint32_t UINT32;
typedef unsigned long long UINT64;
typedef long long INT64;
typedef int32_t INT32;
typedef size_t UINTN;
typedef ptrdiff_t INTN;
typedef char CHAR8;
typedef unsigned char BOOLEAN;

#define VOID   void
#define CONST  const
#define STATIC static
#define IN
#define OUT
#define OPTIONAL

#define TRUE  ((BOOLEAN)1)
#define FALSE ((BOOLEAN)0)

#ifdef __x86_64__
#define EFIAPI __attribute__ ((ms_abi))
#else
#define EFIAPI
#endif

#define MAX_UINT16 UINT16_MAX
#define MAX_UINT32 UINT32_MAX
#define MAX_UINT64 0xFFFFFFFFFFFFFFFFULL

#define SIZE_1KB  0x400
#define SIZE_4KB  0x1000
#define SIZE_32KB 0x8000
#define SIZE_64KB 0x10000
#define SIZE_1MB  0x100000
#define SIZE_4MB  0x400000
#define SIZE_1GB  0x40000000

#define MIN(A, B)                     (((A) < (B)) ? (A) : (B))
#define MAX(A, B)                     (((A) > (B)) ? (A) : (B))
#define ARRAY_SIZE(Array)             (sizeof (Array) / sizeof ((Array)[0]))
#define OFFSET_OF(Type, Field)        offsetof (Type, Field)
#define BASE_CR(Record, Type, Field)  ((Type *)((CHAR8 *)(Record)-OFFSET_OF (Type, Field)))
#define ALIGN_VALUE(Value, Alignment) ((Value) + (((Alignment) - (Value)) & ((Alignment)-1)))
#define STATIC_ASSERT                 _Static_assert

#endif
