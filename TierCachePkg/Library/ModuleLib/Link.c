/** @file
  Finds the link registers in PCI configuration space.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/ModuleLib.h>

#define CONFIG_STATUS           0x06
#define CONFIG_CAPABILITIES     0x34
#define CONFIG_HEADER_SIZE      0x40
#define STATUS_HAS_CAPABILITIES 0x10U

#define CAPABILITY_EXPRESS  0x10
#define EXPRESS_LINK_LIMIT  0x0C
#define EXPRESS_LINK_STATUS 0x12

/// Both registers keep the speed in bits 0-3 and the width in bits 4-9.
STATIC MODULE_LINK
Decode (IN CONST UINT8 *Register)
{
  MODULE_LINK Link;

  Link.Speed = Register[0] & 0xFU;
  Link.Width = (UINT8)((Register[0] >> 4) | ((Register[1] & 0x3U) << 4));
  return Link;
}

VOID
ModuleParseLink (IN CONST UINT8 *Config, OUT MODULE_LINK *Trained, OUT MODULE_LINK *Limit)
{
  UINTN Offset = ((Config[CONFIG_STATUS] & STATUS_HAS_CAPABILITIES) != 0) ? (Config[CONFIG_CAPABILITIES] & 0xFCU) : 0;

  Trained->Width = Trained->Speed = Limit->Width = Limit->Speed = 0;

  // The count ends a list that loops, as that of an absent device does.
  for (UINTN Count = 0; (Count < MODULE_CONFIG_SIZE / 4) && (Offset >= CONFIG_HEADER_SIZE); Count++) {
    if ((Config[Offset] == CAPABILITY_EXPRESS) && (Offset + EXPRESS_LINK_STATUS + 2 <= MODULE_CONFIG_SIZE)) {
      *Trained = Decode (Config + Offset + EXPRESS_LINK_STATUS);
      *Limit = Decode (Config + Offset + EXPRESS_LINK_LIMIT);
      return;
    }
    Offset = Config[Offset + 1] & 0xFCU;
  }
}
