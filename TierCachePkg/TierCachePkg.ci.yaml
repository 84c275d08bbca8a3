## @file
#  Settings for EDK II's CI tool, stuart_ci_build.
#
#  Copyright (c) 2026, the TierCache authors.
#  SPDX-License-Identifier: BSD-2-Clause-Patent
##
{
  "CompilerPlugin": { "DscPath": "TierCachePkg.dsc" },
  "DscCompleteCheck": { "DscPath": "TierCachePkg.dsc", "IgnoreInf": [] },
  "DependencyCheck": {
    "AcceptableDependencies": ["MdePkg/MdePkg.dec", "MdeModulePkg/MdeModulePkg.dec", "TierCachePkg/TierCachePkg.dec"],
    "IgnoreInf": []
  },
  "CharEncodingCheck": { "IgnoreFiles": [] },
  "GuidCheck": { "IgnoreGuidName": [], "IgnoreGuidValue": [], "IgnoreFoldersAndFiles": [], "IgnoreDuplicates": [] },
  "LibraryClassCheck": { "IgnoreHeaderFile": [] },
  "LicenseCheck": { "IgnoreFiles": [] },
  "SpellCheck": { "AuditOnly": true },

  # `make lint` checks the style with clang-format and clang-tidy, and `make test` runs the host tests.
  "EccCheck": { "skip": true },
  "UncrustifyCheck": { "skip": true },
  "HostUnitTestCompilerPlugin": { "skip": true },
  "HostUnitTestDscCompleteCheck": { "skip": true }
}
