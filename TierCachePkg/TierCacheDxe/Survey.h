/** @file
  What the machine's NVMe controllers are, and what is wrong with them.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TIERCACHE_SURVEY_H_
#define TIERCACHE_SURVEY_H_

#include "Driver.h"

#include <Library/ModuleLib.h>
#include <Protocol/TierCache.h>

#define MAX_SURVEYED_DRIVES 64

typedef struct {
  UINTN Count;
  UINT32 MachineFindings; ///< MODULE_BIT()s.
  MODULE_DRIVE Drives[MAX_SURVEYED_DRIVES];
  TIER_CACHE_DRIVE Listed[MAX_SURVEYED_DRIVES]; ///< The same drives, as the protocol gives them.
} SURVEY;

/**
  Gathers and judges the facts. The caller frees the result, which is NULL for lack of memory.

  @param[in] Only  If given, just the links and health of the drives beneath this disk, which costs one
                   command for each.
**/
SURVEY *
TakeSurvey (IN CONST DISK *Only OPTIONAL);

/** Fills a zeroed Module. Returns FALSE past the last. **/
BOOLEAN
SurveyModule (IN CONST SURVEY *Survey, IN UINTN Index, OUT TIER_CACHE_MODULE *Module);

/** Fills a Finding. Returns FALSE past the last. **/
BOOLEAN
SurveyFinding (IN CONST SURVEY *Survey, IN UINTN Index, OUT TIER_CACHE_FINDING *Finding);

#endif
