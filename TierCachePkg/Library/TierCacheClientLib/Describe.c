/** @file
  Volumes and drives in words.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/BaseLib.h>
#include <Library/PrintLib.h>
#include <Library/TextLib.h>
#include <Library/TierCacheClientLib.h>

#define VALUE_SIZE 128

typedef struct {
  CONST CHAR8 *Name;
  CONST CHAR8 *Status;
} VERDICT_WORDS;

STATIC CONST VERDICT_WORDS mVerdicts[] = {
  { "unknown", "unknown" },
  [TIER_CACHE_VERDICT_UNSUPPORTED] = { "unsupported", "cannot be opened" },
  [TIER_CACHE_VERDICT_CACHE_ONLY] = { "cache-only", "a cache without its slow drive" },
  [TIER_CACHE_VERDICT_UNCACHED] = { "uncached", "ready, no cache" },
  [TIER_CACHE_VERDICT_READ_ONLY] = { "read-only", "read-only" },
  [TIER_CACHE_VERDICT_CACHED] = { "cached", "ready, cached" },
  [TIER_CACHE_VERDICT_DIRTY_WITHOUT_CACHE] = { "dirty-without-cache", "needs its cache" },
  [TIER_CACHE_VERDICT_NEEDS_CONSENT] = { "needs-consent", "needs your decision" },
  [TIER_CACHE_VERDICT_DEGRADED] = { "degraded", "ready, without its cache" },
  [TIER_CACHE_VERDICT_SALVAGE] = { "salvage", "open for salvage" },
};

STATIC CONST VERDICT_WORDS *
VerdictWords (IN CONST TIER_CACHE_VOLUME *Volume)
{
  return &mVerdicts[(Volume->Verdict < ARRAY_SIZE (mVerdicts)) ? Volume->Verdict : 0];
}

STATIC BOOLEAN
ShouldBoot (IN CONST TIER_CACHE_VOLUME *Volume)
{
  return (Volume->Verdict == TIER_CACHE_VERDICT_CACHED) || (Volume->Verdict == TIER_CACHE_VERDICT_UNCACHED) ||
         (Volume->Verdict == TIER_CACHE_VERDICT_DEGRADED);
}

BOOLEAN
ClientCanBoot (IN CONST TIER_CACHE_VOLUME *Volume)
{
  return ShouldBoot (Volume) && ((Volume->Flags & TIER_CACHE_VOLUME_READABLE) != 0);
}

CONST CHAR8 *
ClientStatusText (IN CONST TIER_CACHE_VOLUME *Volume)
{
  return (ShouldBoot (Volume) && !ClientCanBoot (Volume)) ? "stopped until a restart" : VerdictWords (Volume)->Status;
}

CONST CHAR8 *
ClientExplanation (IN CONST TIER_CACHE_VOLUME *Volume)
{
  UINTN Length = AsciiStrLen (Volume->Name);
  BOOLEAN Named = (AsciiStrnCmp (Volume->Message, Volume->Name, Length) == 0) &&
                  (AsciiStrnCmp (Volume->Message + Length, ": ", 2) == 0);

  return Volume->Message + (Named ? Length + 2 : 0);
}

CONST CHAR8 *
ClientVerdictName (IN CONST TIER_CACHE_VOLUME *Volume)
{
  return VerdictWords (Volume)->Name;
}

STATIC CONST CHAR8 *
BackingWord (IN CONST TIER_CACHE_VOLUME *Volume, IN CONST CHAR8 *CONST Words[4], IN UINT8 Value)
{
  if ((Volume->Flags & TIER_CACHE_VOLUME_HAS_BACKING) == 0) {
    return "";
  }
  return (Value < 4) ? Words[Value] : "unknown";
}

CONST CHAR8 *
ClientStateName (IN CONST TIER_CACHE_VOLUME *Volume)
{
  STATIC CONST CHAR8 *CONST States[] = { "none", "clean", "dirty", "stale" };

  return BackingWord (Volume, States, Volume->State);
}

CONST CHAR8 *
ClientModeName (IN CONST TIER_CACHE_VOLUME *Volume)
{
  STATIC CONST CHAR8 *CONST Modes[] = { "writethrough", "writeback", "writearound", "none" };

  return BackingWord (Volume, Modes, Volume->Mode);
}

CONST CHAR8 *
ClientDriveTitle (IN CONST TIER_CACHE_MODULE *Module, IN UINTN Index)
{
  switch (Module->Drives[Index].Role) {
    case TIER_CACHE_ROLE_NAND:
      return "NAND";
    case TIER_CACHE_ROLE_OPTANE:
      return "Optane";
    default:
      return "Drive";
  }
}

VOID
ClientModuleTitle (IN CONST TIER_CACHE_MODULE *Module, OUT CHAR8 *Title)
{
  CONST TIER_CACHE_DRIVE *Drive = &Module->Drives[0];
  CONST CHAR8 *Product = (Module->Product[0] != '\0') ? Module->Product : Drive->Model;

  AsciiSPrint (Title, CLIENT_TEXT_SIZE, "%a %a", (Product[0] != '\0') ? Product : "NVMe drive", Drive->Serial);
}

STATIC VOID EFIAPI
FormatRow (IN CLIENT_ROW Row, IN CONST CHAR8 *Label, IN CONST CHAR8 *Format, ...)
{
  CHAR8 Value[VALUE_SIZE];
  VA_LIST Arguments;

  VA_START (Arguments, Format);
  AsciiVSPrint (Value, sizeof (Value), Format, Arguments);
  VA_END (Arguments);
  Row (Label, Value);
}

STATIC VOID
SizeRow (IN CLIENT_ROW Row, IN CONST CHAR8 *Label, IN UINT64 Bytes)
{
  CHAR8 Value[VALUE_SIZE];
  TEXT Text = TextStart (Value, sizeof (Value));

  TextAppendSize (&Text, Bytes);
  Row (Label, Value);
}

VOID
ClientDescribeVolume (IN CONST TIER_CACHE_VOLUME *Volume, IN CLIENT_ROW Row)
{
  CHAR8 Uuid[VALUE_SIZE];
  TEXT Text = TextStart (Uuid, sizeof (Uuid));

  if ((Volume->Flags & TIER_CACHE_VOLUME_HAS_BACKING) != 0) {
    FormatRow (Row, "State and mode", "%a, %a", ClientStateName (Volume), ClientModeName (Volume));
    SizeRow (Row, "Size", Volume->Size);
  }
  if ((Volume->Flags & TIER_CACHE_VOLUME_RECONSTRUCTED) != 0) {
    SizeRow (Row, "Only in the cache", Volume->DirtyBytes);
    FormatRow (
      Row,
      "Last reconstruction",
      "%lu journal key%a, %lu node%a, %lu ms",
      Volume->JournalKeys,
      (Volume->JournalKeys == 1) ? "" : "s",
      Volume->Nodes,
      (Volume->Nodes == 1) ? "" : "s",
      DivU64x32 (Volume->Microseconds + 999, 1000));
  }
  Row ("Slow drive", (Volume->Backing[0] != '\0') ? Volume->Backing : "not found");
  Row ("Fast drive", (Volume->Cache[0] != '\0') ? Volume->Cache : "not found");
  TextAppendUuid (&Text, Volume->Uuid);
  Row ("UUID", Uuid);
}

STATIC VOID
AddressRow (IN CLIENT_ROW Row, IN CONST CHAR8 *Label, IN CONST TIER_CACHE_PCI_ADDRESS *Address)
{
  FormatRow (Row, Label, "%04x:%02x:%02x.%x", Address->Segment, Address->Bus, Address->Device, Address->Function);
}

VOID
ClientDescribeDrive (IN CONST TIER_CACHE_DRIVE *Drive, IN CLIENT_ROW Row)
{
  BOOLEAN Reduced = (Drive->LinkWidth < Drive->ExpectedWidth) || (Drive->LinkSpeed < Drive->ExpectedSpeed);

  if (Drive->Model[0] != '\0') {
    Row ("Model", Drive->Model);
    Row ("Serial", Drive->Serial);
  } else {
    FormatRow (Row, "Model", "%04x:%04x, does not answer", Drive->VendorId, Drive->DeviceId);
  }
  if (Drive->Size != 0) {
    SizeRow (Row, "Size", Drive->Size);
  }
  if ((Drive->Flags & TIER_CACHE_DRIVE_HAS_PORT) != 0) {
    AddressRow (Row, "Root port", &Drive->RootPort);
  } else {
    AddressRow (Row, "PCI address", &Drive->Address);
  }
  if (Drive->LinkWidth != 0) {
    FormatRow (
      Row,
      "Link",
      Reduced ? "x%u Gen%u, not x%u Gen%u" : "x%u Gen%u",
      Drive->LinkWidth,
      Drive->LinkSpeed,
      Drive->ExpectedWidth,
      Drive->ExpectedSpeed);
  }
  if ((Drive->Flags & TIER_CACHE_DRIVE_HAS_HEALTH) != 0) {
    FormatRow (
      Row, "Health", "%a, %u%% worn", (Drive->CriticalWarning != 0) ? "CRITICAL" : "no warning", Drive->PercentUsed);
  }
}

UINTN
ClientTakeLine (IN OUT CONST CHAR8 **Text, IN UINTN Width)
{
  UINTN Length = AsciiStrnLenS (*Text, Width + 1);

  if (Length > Width) {
    for (Length = Width; (Length > 0) && ((*Text)[Length] != ' '); Length--) {
    }
    Length = (Length == 0) ? Width : Length;
  }
  for (*Text += Length; **Text == ' '; (*Text)++) {
  }
  return Length;
}
