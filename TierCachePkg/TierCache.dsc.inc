## @file
#  Adds the TierCache drivers to an X64 platform. Include it at the end of the platform's DSC, and TierCache.fdf.inc
#  in its DXE firmware volume.
#
#  Copyright (c) 2026, the TierCache authors.
#  SPDX-License-Identifier: BSD-2-Clause-Patent
##

[LibraryClasses]

[Components.X64]
