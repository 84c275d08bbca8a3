/** @file
  Finds and checks the firmware's hand-off table.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef HAND_OFF_TABLE_H_
#define HAND_OFF_TABLE_H_

#include "System/System.h"

#include <IndustryStandard/TierCacheHandOff.h>

typedef enum {
  HandOffOk,
  HandOffAbsent,
  HandOffForbidden,
  HandOffDamaged,
  HandOffNewer
} HAND_OFF_STATUS;

/**
  Reads a table into this release's layout. Its strings are then plain text, and its counts,
  ranges and enumerations are in bounds.

  @param[in]  File   NULL for the running firmware's table.
  @param[out] Table  Has no volumes unless the result is HandOffOk.
**/
HAND_OFF_STATUS
HandOffLoad (IN CONST CHAR8 *File OPTIONAL, OUT HAND_OFF_TABLE *Table);

/** Returns the cause and the way forward for a failure. **/
CONST CHAR8 *
HandOffStatusText (IN HAND_OFF_STATUS Status);

/** Spells a UUID. **/
WORD
UuidText (IN CONST UINT8 *Uuid);

/** Returns what a member's UUID has become since firmware saw it. **/
WORD
HandOffCurrentUuid (IN CONST HAND_OFF_MEMBER *Member);

/** Records that a backing has a new UUID. **/
VOID
HandOffRenamed (IN CONST UINT8 *Old, IN CONST UINT8 *New);

/** Tells whether firmware saw a member. **/
BOOLEAN
HandOffHas (IN CONST HAND_OFF_MEMBER *Member);

#endif
