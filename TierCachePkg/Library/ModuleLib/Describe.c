/** @file
  The words for each finding.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/ModuleLib.h>

/// By bit of the SMART log's critical warning.
STATIC CONST CHAR8 *CONST mWarnings[] = {
  "few spare blocks", "temperature", "reliability", "read-only", "backup power"
};

CONST CHAR8 *
ModuleFindingName (IN MODULE_FINDING Finding)
{
  STATIC CONST CHAR8 *CONST Names[ModuleFindingCount] = {
    "none",       "nand-only",        "optane-only", "narrow-link",   "slow-link",
    "rst-volume", "critical-warning", "worn-out",    "rst-remapping", "vmd"
  };

  return ((UINTN)Finding < ModuleFindingCount) ? Names[Finding] : "unknown";
}

STATIC VOID
AppendLink (IN OUT TEXT *Text, IN CONST CHAR8 *Unit, IN UINT8 Trained, IN UINT8 Expected, IN UINT8 PortLimit)
{
  TextAppend (Text, "its link runs at ");
  TextAppend (Text, Unit);
  TextAppendNumber (Text, Trained);
  TextAppend (Text, " instead of ");
  TextAppend (Text, Unit);
  TextAppendNumber (Text, Expected);
  TextAppend (
    Text,
    (PortLimit == Trained) ? ", the slot's limit. Check the slot's settings, or use another"
                           : ". Switch off, then reseat the card");
}

STATIC VOID
AppendWarning (IN OUT TEXT *Text, IN UINT8 Warning)
{
  CONST CHAR8 *Separator = ": ";

  TextAppend (Text, "it reports a critical warning");
  for (UINTN Bit = 0; Bit < ARRAY_SIZE (mWarnings); Bit++) {
    if ((Warning & (1U << Bit)) != 0) {
      TextAppend (Text, Separator);
      TextAppend (Text, mWarnings[Bit]);
      Separator = ", ";
    }
  }
  TextAppend (Text, ". Back up your data now");
}

STATIC VOID
AppendDriveFinding (IN OUT TEXT *Text, IN CONST MODULE_DRIVE *Drive, IN MODULE_FINDING Finding)
{
  TextAppend (Text, (Drive->Product != NULL) ? Drive->Product : "NVMe drive");
  if (Drive->Serial[0] != '\0') {
    TextAppend (Text, " ");
    TextAppend (Text, Drive->Serial);
  }
  TextAppend (Text, ": ");

  switch (Finding) {
    case ModuleFindingNandOnly:
    case ModuleFindingOptaneOnly:
      TextAppend (Text, (Finding == ModuleFindingNandOnly) ? "only the NAND" : "only the Optane");
      // A volume that has had a cache shows that the slot did work.
      TextAppend (
        Text,
        ((Finding == ModuleFindingNandOnly) && Drive->LacksCache)
          ? " half is visible. Unless the card was moved or setup was reset, the Optane half has failed:"
            " run 'tiercache disable' for a plain disk"
          : " half is visible, so the slot does not split x2+x2, or the other half has failed."
            " Turn on hybrid storage in setup, or use a slot that supports it");
      break;
    case ModuleFindingNarrowLink:
      AppendLink (Text, "x", Drive->Link.Width, Drive->Expected.Width, Drive->PortLimit.Width);
      break;
    case ModuleFindingSlowLink:
      AppendLink (Text, "Gen", Drive->Link.Speed, Drive->Expected.Speed, Drive->PortLimit.Speed);
      break;
    case ModuleFindingRstVolume:
      TextAppend (
        Text, "it holds an Intel RST volume, which TierCache leaves alone. Disable Optane in Intel's software first");
      break;
    case ModuleFindingCritical:
      AppendWarning (Text, Drive->CriticalWarning);
      break;
    case ModuleFindingWornOut:
      TextAppend (Text, "it is worn out, at ");
      TextAppendNumber (Text, Drive->PercentUsed);
      TextAppend (Text, "% of its rated life. Back up your data and replace it");
      break;
    default:
      break;
  }
}

VOID
ModuleDescribe (IN CONST MODULE_DRIVE *Drive OPTIONAL, IN MODULE_FINDING Finding, OUT CHAR8 *Buffer, IN UINTN Size)
{
  TEXT Text = TextStart (Buffer, Size);

  if (Finding == ModuleFindingRemapping) {
    TextAppend (
      &Text,
      "Intel RST (RAID) mode is on, and its remapping hides NVMe drives. If one is missing, set the SATA mode to AHCI "
      "in setup");
  } else if (Finding == ModuleFindingVmd) {
    TextAppend (
      &Text,
      "Intel VMD is on, and hides the NVMe drives behind it. If one is missing, turn off the VMD controller in setup");
  } else if (Drive != NULL) {
    AppendDriveFinding (&Text, Drive, Finding);
  }
}
