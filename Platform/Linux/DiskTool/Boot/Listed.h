/** @file
  Starts the volumes in the firmware's table, where Linux's view of the drives allows it.

  Docs/Linux.md has the decisions. Callers hold StateLock().

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef BOOT_LISTED_H_
#define BOOT_LISTED_H_

#include "System/Table.h"
#include "System/Visible.h"

/** Tells whether every member that firmware saw, of the volumes that have not run yet, is visible. **/
BOOLEAN
ListedHaveArrived (IN CONST HAND_OFF_TABLE *Table, IN VISIBLE *Visible);

/** Starts each volume that has not run yet, or records its problem. It may be tried again. **/
VOID
ListedStartAll (IN CONST HAND_OFF_TABLE *Table, IN OUT VISIBLE *Visible);

/** Records a problem for each volume that has not run yet and whose backing is not visible. **/
VOID
ListedReportMissing (IN CONST HAND_OFF_TABLE *Table, IN VISIBLE *Visible);

/** Tries the volumes that a member belongs to. Returns FALSE if the table has no say in what becomes of it. **/
BOOLEAN
ListedStartWith (IN CONST HAND_OFF_TABLE *Table, IN CONST BCACHE_MEMBER *Member);

#endif
