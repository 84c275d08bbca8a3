/** @file
  Lists what the boot driver knows, if it is loaded.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Library/UefiBootServicesTableLib.h>

#include "Driver.h"

TIER_CACHE_PROTOCOL *
ClientLocate (VOID)
{
  TIER_CACHE_PROTOCOL *Protocol;

  return EFI_ERROR (gBS->LocateProtocol (&gTierCacheProtocolGuid, NULL, (VOID **)&Protocol)) ? NULL : Protocol;
}

EFI_STATUS
ClientScan (VOID)
{
  TIER_CACHE_PROTOCOL *Protocol = ClientLocate ();

  return (Protocol == NULL) ? EFI_NOT_STARTED : Protocol->Scan (Protocol);
}

BOOLEAN
ClientGetModule (IN UINTN Index, OUT TIER_CACHE_MODULE *Module)
{
  TIER_CACHE_PROTOCOL *Protocol = ClientLocate ();

  return (Protocol != NULL) && !EFI_ERROR (Protocol->GetModule (Protocol, Index, sizeof (*Module), Module));
}

BOOLEAN
ClientGetFinding (IN UINTN Index, OUT TIER_CACHE_FINDING *Finding)
{
  TIER_CACHE_PROTOCOL *Protocol = ClientLocate ();

  return (Protocol != NULL) && !EFI_ERROR (Protocol->GetFinding (Protocol, Index, sizeof (*Finding), Finding));
}

BOOLEAN
ClientGetVolume (IN UINTN Index, OUT TIER_CACHE_VOLUME *Volume)
{
  TIER_CACHE_PROTOCOL *Protocol = ClientLocate ();

  return (Protocol != NULL) && !EFI_ERROR (Protocol->GetVolume (Protocol, Index, sizeof (*Volume), Volume));
}

BOOLEAN
ClientFindVolume (IN UINT64 Id, OUT TIER_CACHE_VOLUME *Volume)
{
  for (UINTN Index = 0; ClientGetVolume (Index, Volume); Index++) {
    if (Volume->Id == Id) {
      return TRUE;
    }
  }
  return FALSE;
}
