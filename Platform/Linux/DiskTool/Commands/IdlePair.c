/** @file
  Opens the drives that inspect and export were given.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/IdlePair.h"
#include "System/Users.h"

PAIR *
IdlePairOpen (IN CHAR8 *CONST *Paths, IN UINTN Count, IN VOLUME_CHOICE Choice)
{
  for (UINTN Index = 0; Index < Count; Index++) {
    if (!UsersCheckNoLoopDevice (Paths[Index])) {
      return NULL;
    }
  }

  return PairOpen (Paths, Count, Choice);
}
