## @file
#  Upstream's OVMF with the TierCache drivers: 4 MB, no SMM, no Secure Boot, no TPM.
#
#  Copyright (c) 2026, the TierCache authors.
#  SPDX-License-Identifier: BSD-2-Clause-Patent
##

[Defines]
  PLATFORM_NAME = TierCacheOvmf

  # Networking, which brings OpenSSL, doubles the build. Releases new enough to have the GCC tag can't leave it out.
!if $(TOOL_CHAIN_TAG) == GCC5
  DEFINE NETWORK_ENABLE = FALSE
!endif

!include OvmfPkg/OvmfPkgX64.dsc

[Defines]
  # Upstream's flash description and one line that includes TierCache.fdf.inc. edksetup.sh generates it.
  FLASH_DEFINITION = Build/Generated/OvmfX64.fdf

!include TierCachePkg/TierCache.dsc.inc

[LibraryClasses]
  # Debian's shell asks for these even without Secure Boot.
  SecureBootVariableLib|SecurityPkg/Library/SecureBootVariableLib/SecureBootVariableLib.inf
  PlatformPKProtectionLib|SecurityPkg/Library/PlatformPKProtectionLibVarPolicy/PlatformPKProtectionLibVarPolicy.inf

!if $(TARGET) == DEBUG
[PcdsFixedAtBuild]
  # A guard page after each page and pool allocation of type EfiBootServicesData.
  gEfiMdeModulePkgTokenSpaceGuid.PcdHeapGuardPropertyMask|0x03
  gEfiMdeModulePkgTokenSpaceGuid.PcdHeapGuardPageType|0x10
  gEfiMdeModulePkgTokenSpaceGuid.PcdHeapGuardPoolType|0x10
!endif
