## @file
#  Adds the TierCache drivers to an X64 platform. Include it at the end of the platform's DSC, and TierCache.fdf.inc
#  in its DXE firmware volume.
#
#  Copyright (c) 2026, the TierCache authors.
#  SPDX-License-Identifier: BSD-2-Clause-Patent
##

[LibraryClasses]
  BcacheLib|TierCachePkg/Library/BcacheLib/BcacheLib.inf
  Crc64Lib|TierCachePkg/Library/Crc64Lib/Crc64Lib.inf
  ModuleLib|TierCachePkg/Library/ModuleLib/ModuleLib.inf
  TextLib|TierCachePkg/Library/TextLib/TextLib.inf
  TierCacheClientLib|TierCachePkg/Library/TierCacheClientLib/TierCacheClientLib.inf
  VolumeLib|TierCachePkg/Library/VolumeLib/VolumeLib.inf

[Components.X64]
  TierCachePkg/TierCacheDxe/TierCacheDxe.inf
  TierCachePkg/TierCacheSetupDxe/TierCacheSetupDxe.inf
