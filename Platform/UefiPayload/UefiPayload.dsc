## @file
#  Upstream's UEFI payload with the TierCache drivers, for coreboot. Build it for IA32 and X64.
#
#  Copyright (c) 2026, the TierCache authors.
#  SPDX-License-Identifier: BSD-2-Clause-Patent
##

[Defines]
  PLATFORM_NAME = TierCachePayload

!include UefiPayloadPkg/UefiPayloadPkg.dsc

[Defines]
  # Upstream's flash description and one line that includes TierCache.fdf.inc. `make payload` generates it.
  FLASH_DEFINITION = Build/Generated/UefiPayload.fdf

!include TierCachePkg/TierCache.dsc.inc
