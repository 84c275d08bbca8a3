/** @file
  Opens the drives that inspect and export were given.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef IDLE_PAIR_H_
#define IDLE_PAIR_H_

#include "Rescue/Pair.h"

/** Like PairOpen(), but also refuses a drive that is under a loop device, which takes no lock. **/
PAIR *
IdlePairOpen (IN CHAR8 *CONST *Paths, IN UINTN Count, IN VOLUME_CHOICE Choice);

#endif
