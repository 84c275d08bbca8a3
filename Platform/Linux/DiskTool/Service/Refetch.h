/** @file
  Fills an emptied cache again with what it held (see Boot/Hint.h), while nothing else uses the volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SERVICE_REFETCH_H_
#define SERVICE_REFETCH_H_

#include "System/Settings.h"

/** Starts a child for each volume that has something to fetch. The caller must not hold StateLock(). **/
VOID
RefetchSurvey (IN LIVE_BACKINGS List);

#endif
