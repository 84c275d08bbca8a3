/** @file
  The actions: their warnings, their confirmation and their outcomes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/BaseLib.h>
#include <Library/PrintLib.h>

#include "Driver.h"

CONST CLIENT_ACTION gClientActions[CLIENT_ACTION_COUNT] = {
  {
    .Action = TIER_CACHE_ACTION_VERIFY,
    .Command = "verify",
    .Title = "Verify",
    .Warning = "Checks the cache's journal and index again, and reads all data that only the cache holds. "
               "Nothing is written, so nothing can be lost.",
    .Offered = "a volume whose cache is present and in use",
    .Done = "Verified. The journal and index are sound, and all data that only the cache holds can be read.",
  },
  {
    .Action = TIER_CACHE_ACTION_DETACH,
    .Command = "detach",
    .Title = "Write back and detach",
    .Word = "DETACH",
    .Warning = "Copies all data that only the cache holds to the slow drive, then stops using the cache. "
               "You lose the cache's speed until you attach it again in Linux, but no data, even if power fails "
               "midway. If a system is hibernated on this volume, resume it and shut it down first.",
    .Offered = "a writable volume whose cache is in use",
    .Done = "Detached. The slow drive holds all data, and the fast drive can be removed. "
            "The volume can be booted now.",
  },
  {
    .Action = TIER_CACHE_ACTION_RUN_UNCACHED,
    .Command = "run-uncached",
    .Title = "Run without the cache",
    .Word = "UNCACHED",
    .Warning = "Uses the slow drive alone. It is marked clean, but after a power cut the last writes may be "
               "only in the cache. They are LOST FOR GOOD once the volume is written or Linux starts it, even if "
               "the cache comes back. If you can bring the cache back, do that instead.",
    .Offered = "a clean writeback volume without a usable cache, and never for a dirty one",
    .Done = "The volume runs without its cache, and can be booted now.",
  },
  {
    .Action = TIER_CACHE_ACTION_SALVAGE,
    .Command = "salvage",
    .Title = "Open read-only for salvage",
    .Word = "SALVAGE",
    .Warning = "Shows what is left of the volume, so that you can copy files from it in the UEFI shell. "
               "Nothing is written. Data that only the cache held may be MISSING: any file may be old or "
               "damaged without a sign of it. The volume gets no boot option.",
    .Offered = "a volume that is refused for lack of a usable cache",
    .Done = "The volume is open read-only until the next restart. In the UEFI shell, run map -r to see its files.",
  },
};

typedef struct {
  CONST CLIENT_ACTION *Action;
  CLIENT_PROGRESS Show;
  UINTN Percent;
} METER;

STATIC VOID EFIAPI
OnProgress (IN VOID *Context, IN UINT64 Done, IN UINT64 Total)
{
  METER *Meter = Context;
  UINTN Percent;

  while (Total > MAX_UINT32) {
    Done = RShiftU64 (Done, 8);
    Total = RShiftU64 (Total, 8);
  }
  Percent = (Done >= Total) ? 100 : (UINTN)DivU64x32 (MultU64x32 (Done, 100), (UINT32)Total);
  if (Percent != Meter->Percent) {
    Meter->Percent = Percent;
    Meter->Show (Meter->Action, Percent);
  }
}

BOOLEAN
ClientIsConfirmed (IN CONST CLIENT_ACTION *Action, IN CONST CHAR16 *Typed)
{
  for (CONST CHAR8 *Word = Action->Word; CharToUpper (*Typed) == (CHAR16)*Word; Word++, Typed++) {
    if (*Word == '\0') {
      return TRUE;
    }
  }
  return FALSE;
}

EFI_STATUS
ClientPerform (IN UINT64 Id, IN CONST CLIENT_ACTION *Action, IN CLIENT_PROGRESS Progress, OUT CHAR8 *Outcome)
{
  TIER_CACHE_PROTOCOL *Protocol = ClientLocate ();
  METER Meter = { Action, Progress, MAX_UINTN };
  CHAR8 Reason[TIER_CACHE_REASON_SIZE];
  EFI_STATUS Status;

  Status =
    (Protocol == NULL) ? EFI_NOT_STARTED : Protocol->Act (Protocol, Id, Action->Action, OnProgress, &Meter, Reason);
  switch (Status) {
    case EFI_SUCCESS:
      AsciiSPrint (Outcome, CLIENT_TEXT_SIZE, "%a", Action->Done);
      break;
    case EFI_NOT_STARTED:
    case EFI_NOT_FOUND:
      AsciiSPrint (Outcome, CLIENT_TEXT_SIZE, "Nothing was changed: the volume has gone.");
      break;
    case EFI_UNSUPPORTED:
      AsciiSPrint (Outcome, CLIENT_TEXT_SIZE, "Nothing was changed: this is only for %a.", Action->Offered);
      break;
    case EFI_ACCESS_DENIED:
      AsciiSPrint (Outcome, CLIENT_TEXT_SIZE, "Nothing was changed: the volume is in use. Restart and try again.");
      break;
    case EFI_DEVICE_ERROR:
      AsciiSPrint (
        Outcome,
        CLIENT_TEXT_SIZE,
        "Failed: %a. Keep both drives. In Linux, tiercache export --salvage copies what can be read.",
        Reason);
      break;
    default:
      AsciiSPrint (Outcome, CLIENT_TEXT_SIZE, "Failed: %r.", Status);
      break;
  }
  return Status;
}
