/** @file
  What the drives below a member say of their own health.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Condition.h"
#include "System/Drive.h"

#include <stdio.h>

/// The share of its rated writes at which a drive's owner should look for another.
#define WORN_PERCENT 90

STATIC CONDITION
AskDrive (IN CONST CHAR8 *Disk)
{
  DRIVE_HEALTH Health = { 0 };
  CONDITION Found = { .Known = DriveHealth (Disk, &Health) };
  BOOLEAN Critical = (Health.CriticalWarning & ~WARNING_TEMPERATURE) != 0;
  CONST CHAR8 *Trouble = NULL;

  if (Critical) {
    Trouble = "reports a critical warning. Back up now, and replace it";
  } else if (Health.WearPercent >= 100) {
    Trouble = "has used up its rated writes. Plan to replace it";
  } else if (Health.WearPercent >= WORN_PERCENT) {
    Trouble = "has nearly used up its rated writes. Plan to replace it";
  } else if (Health.CriticalWarning != 0) {
    Trouble = "is too hot or too cold. Check its cooling: this warning then clears by itself";
  }

  if (Trouble != NULL) {
    snprintf (Found.Trouble.Text, sizeof (Found.Trouble.Text), "/dev/%.64s %s.", Disk, Trouble);
  }

  Found.Failing = Critical || (Health.WearPercent >= 100);
  Found.ReadOnly = (Health.CriticalWarning & WARNING_READ_ONLY) != 0;
  return Found;
}

STATIC UINTN
Gravity (IN CONST CONDITION *Condition)
{
  return (UINTN)Condition->Known + (Condition->Trouble.Text[0] != '\0') + Condition->Failing + Condition->ReadOnly;
}

CONDITION
ConditionOf (IN CONST CHAR8 *Member)
{
  WORD Disk = DiskOf (Member);
  glob_t Lower = SystemList (SystemPath (BLOCK_FOLDER "%s/slaves/*", Disk.Text));
  CONDITION Worst = (Lower.gl_pathc == 0) ? AskDrive (Disk.Text) : (CONDITION){ .Known = FALSE };

  for (UINTN Index = 0; Index < Lower.gl_pathc; Index++) {
    CONDITION Next = ConditionOf (PathPart (Lower.gl_pathv[Index], 0).Text);

    Worst = (Gravity (&Next) > Gravity (&Worst)) ? Next : Worst;
  }

  globfree (&Lower);
  return Worst;
}
