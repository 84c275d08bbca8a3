/** @file
  What the setup page and the shell tool share: the words for the protocol's facts and actions.

  No pointer into the boot driver outlives a call, so it may come and go between any two.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TIER_CACHE_CLIENT_LIB_H_
#define TIER_CACHE_CLIENT_LIB_H_

#include <Uefi.h>

#include <Protocol/TierCache.h>

#define CLIENT_ACTION_COUNT 4
#define CLIENT_TEXT_SIZE    640

typedef struct {
  UINT32 Action;
  CONST CHAR8 *Command; ///< In the shell.
  CONST CHAR8 *Title;
  CONST CHAR8 *Word;    ///< To be typed as confirmation; NULL if the action changes nothing.
  CONST CHAR8 *Warning; ///< What it does, and what could be lost.
  CONST CHAR8 *Offered; ///< For which volumes.
  CONST CHAR8 *Done;
} CLIENT_ACTION;

extern CONST CLIENT_ACTION gClientActions[CLIENT_ACTION_COUNT];

/** Receives one line of a description. **/
typedef VOID (*CLIENT_ROW) (IN CONST CHAR8 *Label, IN CONST CHAR8 *Value);

/** Receives an action's progress whenever the percentage changes. **/
typedef VOID (*CLIENT_PROGRESS) (IN CONST CLIENT_ACTION *Action, IN UINTN Percent);

/** Looks for drives. Returns EFI_NOT_STARTED if the boot driver is not loaded. **/
EFI_STATUS
ClientScan (VOID);

/** Returns FALSE past the last module. **/
BOOLEAN
ClientGetModule (IN UINTN Index, OUT TIER_CACHE_MODULE *Module);

/** Returns FALSE past the last finding. **/
BOOLEAN
ClientGetFinding (IN UINTN Index, OUT TIER_CACHE_FINDING *Finding);

/** Returns FALSE past the last volume. **/
BOOLEAN
ClientGetVolume (IN UINTN Index, OUT TIER_CACHE_VOLUME *Volume);

/** Returns FALSE if the volume has gone. **/
BOOLEAN
ClientFindVolume (IN UINT64 Id, OUT TIER_CACHE_VOLUME *Volume);

/** Tells whether Typed is the action's word, in either case. **/
BOOLEAN
ClientIsConfirmed (IN CONST CLIENT_ACTION *Action, IN CONST CHAR16 *Typed);

/**
  Performs an action that the user has confirmed.

  @param[out] Outcome  CLIENT_TEXT_SIZE characters: what happened, and what to do next.

  @return  What the protocol's Act() returned, or EFI_NOT_STARTED.
**/
EFI_STATUS
ClientPerform (IN UINT64 Id, IN CONST CLIENT_ACTION *Action, IN CLIENT_PROGRESS Progress, OUT CHAR8 *Outcome);

/** Tells whether a system on the volume would start. **/
BOOLEAN
ClientCanBoot (IN CONST TIER_CACHE_VOLUME *Volume);

/** Returns a few words on whether the volume can be used. **/
CONST CHAR8 *
ClientStatusText (IN CONST TIER_CACHE_VOLUME *Volume);

/** Returns the volume's message without the name at its start. **/
CONST CHAR8 *
ClientExplanation (IN CONST TIER_CACHE_VOLUME *Volume);

/** Returns the verdict's stable name, such as "needs-consent". **/
CONST CHAR8 *
ClientVerdictName (IN CONST TIER_CACHE_VOLUME *Volume);

/** Returns the backing's state, such as "dirty"; empty without a backing. **/
CONST CHAR8 *
ClientStateName (IN CONST TIER_CACHE_VOLUME *Volume);

/** Returns the cache mode, such as "writeback"; empty without a backing. **/
CONST CHAR8 *
ClientModeName (IN CONST TIER_CACHE_VOLUME *Volume);

/** Returns "NAND", "Optane" or "Drive". **/
CONST CHAR8 *
ClientDriveTitle (IN CONST TIER_CACHE_MODULE *Module, IN UINTN Index);

/** Writes the module's product or model, and its serial, into CLIENT_TEXT_SIZE characters. **/
VOID
ClientModuleTitle (IN CONST TIER_CACHE_MODULE *Module, OUT CHAR8 *Title);

/** Gives the volume's details, but for its name and message. **/
VOID
ClientDescribeVolume (IN CONST TIER_CACHE_VOLUME *Volume, IN CLIENT_ROW Row);

/** Gives a drive's details. **/
VOID
ClientDescribeDrive (IN CONST TIER_CACHE_DRIVE *Drive, IN CLIENT_ROW Row);

/** Takes the words that fit in Width columns from the start of *Text, and returns their length. **/
UINTN
ClientTakeLine (IN OUT CONST CHAR8 **Text, IN UINTN Width);

#endif
