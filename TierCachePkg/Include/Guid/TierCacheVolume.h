/** @file
  The vendor nodes that mark volumes in device paths.

  A volume is <backing's path>/VenHw(TIERCACHE_VOLUME_GUID). A salvage view is
  VenHw(TIERCACHE_SALVAGE_GUID)/<backing's path>, so that no option for the backing leads into it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TIERCACHE_VOLUME_GUID_H_
#define TIERCACHE_VOLUME_GUID_H_

#define TIERCACHE_VOLUME_GUID                                                                                          \
  {                                                                                                                    \
    0x5d0f8a61, 0x2c7b, 0x4e93,                                                                                        \
    {                                                                                                                  \
      0x9a, 0x54, 0xc1, 0x8e, 0x73, 0x0b, 0xd6, 0x2f                                                                   \
    }                                                                                                                  \
  }
#define TIERCACHE_SALVAGE_GUID                                                                                         \
  {                                                                                                                    \
    0xa3946e0c, 0x71d5, 0x4b28,                                                                                        \
    {                                                                                                                  \
      0x86, 0xef, 0x52, 0x09, 0xbc, 0x3a, 0x47, 0xe1                                                                   \
    }                                                                                                                  \
  }

extern EFI_GUID gTierCacheVolumeGuid;
extern EFI_GUID gTierCacheSalvageGuid;

#endif
