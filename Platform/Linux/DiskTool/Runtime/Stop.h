/** @file
  The orderly stop, which alone lets the next start trust a cache outside writeback mode.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef RUNTIME_STOP_H_
#define RUNTIME_STOP_H_

#include <Base.h>

/**
  Stops every cache whose volumes nothing has claimed, and marks their backings clean. No volume starts afterwards.
  The caller holds StateLock().

  @return  FALSE if a volume is still in use. It can be tried again.
**/
BOOLEAN StopAll (VOID);

#endif
