/** @file
  Checks that end the program with a message.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef CHECK_H_
#define CHECK_H_

#include <Base.h>

/// What a loop is at, for the message.
extern CHAR8 gContext[128];

#define CONTEXT(...) snprintf (gContext, sizeof (gContext), __VA_ARGS__)

#define CHECK(Condition) ((Condition) ? (VOID)0 : Fail (__FILE__, __LINE__, #Condition, 0, 0))

#define CHECK_EQUAL(Actual, Expected)                                                                                  \
  CheckEqual (__FILE__, __LINE__, #Actual " == " #Expected, (UINT64)(Actual), (UINT64)(Expected))

#define CHECK_OK(Status) CHECK_EQUAL (Status, BcacheOk)

/** Reports a failed check, and aborts. **/
_Noreturn VOID
Fail (IN CONST CHAR8 *File, IN int Line, IN CONST CHAR8 *Text, IN UINT64 Actual, IN UINT64 Expected);

STATIC inline VOID
CheckEqual (IN CONST CHAR8 *File, IN int Line, IN CONST CHAR8 *Text, IN UINT64 Actual, IN UINT64 Expected)
{
  if (Actual != Expected) {
    Fail (File, Line, Text, Actual, Expected);
  }
}

#endif
