## @file
#  The TierCache drivers, for the platform's DXE firmware volume. Include it inside that volume's section.
#
#  Copyright (c) 2026, the TierCache authors.
#  SPDX-License-Identifier: BSD-2-Clause-Patent
##

INF TierCachePkg/TierCacheDxe/TierCacheDxe.inf
INF TierCachePkg/TierCacheSetupDxe/TierCacheSetupDxe.inf
