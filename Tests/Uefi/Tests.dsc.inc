## @file
#  Applications that tests run inside OVMF. TierCachePkg.dsc includes this when TIERCACHE_TESTS is defined.
#
#  Copyright (c) 2026, the TierCache authors.
#  SPDX-License-Identifier: BSD-2-Clause-Patent
##

[Components]
  Tests/Uefi/VolumeTest/VolumeTest.inf
  Tests/Uefi/TimeReads/TimeReads.inf
  Tests/Uefi/Disguise/Disguise.inf
