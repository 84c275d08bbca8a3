/** @file
  Asks libblkid what a device holds.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Signature.h"
#include "Common/Device.h"
#include "Common/FileDevice.h"

#include <blkid/blkid.h>
#include <fcntl.h>
#include <stdio.h>

STATIC VOID
RunProbe (IN blkid_probe Probe, IN CONST CHAR8 *Type OPTIONAL, OUT SIGNATURE *Signature)
{
  CHAR8 *Types[] = { (CHAR8 *)Type, NULL };
  CONST CHAR8 *Found;

  blkid_probe_set_superblocks_flags (Probe, BLKID_SUBLKS_TYPE);
  if (Type != NULL) {
    blkid_probe_filter_superblocks_type (Probe, BLKID_FLTR_ONLYIN, Types);
  } else {
    blkid_probe_enable_partitions (Probe, TRUE);
  }

  if (
    (blkid_do_probe (Probe) == 0) && ((blkid_probe_lookup_value (Probe, "TYPE", &Found, NULL) == 0) ||
                                      (blkid_probe_lookup_value (Probe, "PTTYPE", &Found, NULL) == 0))) {
    snprintf (Signature->Type, sizeof (Signature->Type), "%s", Found);
  }
}

SIGNATURE
SignatureFind (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINT64 Size, IN CONST CHAR8 *Type OPTIONAL)
{
  CONST FILE_DEVICE *File = FileDeviceOf (WindowUnwrap (Device, &Offset));
  SIGNATURE Signature = { "" };
  blkid_probe Probe;
  int Flags;

  if ((File == NULL) || (Size == 0)) {
    return Signature;
  }

  Probe = blkid_new_probe ();
  Flags = fcntl (File->Descriptor, F_GETFL);

  // libblkid's reads are not aligned, so they go through the page cache.
  if ((Probe != NULL) && (fcntl (File->Descriptor, F_SETFL, Flags & ~O_DIRECT) == 0)) {
    if (blkid_probe_set_device (Probe, File->Descriptor, (blkid_loff_t)Offset, (blkid_loff_t)Size) == 0) {
      RunProbe (Probe, Type, &Signature);
    }

    fcntl (File->Descriptor, F_SETFL, Flags);
  }

  blkid_free_probe (Probe);
  return Signature;
}

BOOLEAN
SignatureIsPresent (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINT64 Size, IN CONST CHAR8 *Type)
{
  return SignatureFind (Device, Offset, Size, Type).Type[0] != '\0';
}
