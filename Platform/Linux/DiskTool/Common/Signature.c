/** @file
  Asks libblkid what a device holds.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Signature.h"
#include "Common/Device.h"
#include "Common/FileDevice.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>
#include <blkid/blkid.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// libblkid looks no further in than the last place for a second LUKS header, and ZFS's labels at the end.
#define PROBED_START (SIZE_4MB + SIZE_64KB)
#define PROBED_END   (2ULL * SIZE_1MB)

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

STATIC BOOLEAN
RefuseCopy (IN CONST BCACHE_DEVICE *Device)
{
  return REFUSE ("The signatures of %s cannot be checked: %s.", Device->Name, strerror (errno));
}

STATIC BOOLEAN
CopyRange (IN BCACHE_DEVICE *Device, IN UINT64 Start, IN UINT64 End, IN int Copy)
{
  UINT8 Chunk[SIZE_64KB];

  for (UINT64 Offset = Start; Offset < End; Offset += sizeof (Chunk)) {
    UINTN Length = MIN (sizeof (Chunk), End - Offset);

    if (!ReadOrRefuse (Device, Offset, Length, Chunk)) {
      return FALSE;
    }

    if (!WriteFully (Copy, Offset, Length, Chunk)) {
      return RefuseCopy (Device);
    }
  }

  return TRUE;
}

/** The safe probe is udev's. It gives no type where it finds several, so the rival is then looked for alone. **/
STATIC VOID
ProbeForRival (IN blkid_probe Probe, IN CONST CHAR8 *Type, OUT SIGNATURE *Rival)
{
  CHAR8 *Types[] = { (CHAR8 *)Type, NULL };
  CONST CHAR8 *Found = "";

  blkid_probe_set_superblocks_flags (Probe, BLKID_SUBLKS_TYPE);
  if (
    (blkid_do_safeprobe (Probe) == 0) && (blkid_probe_lookup_value (Probe, "TYPE", &Found, NULL) == 0) &&
    (strcmp (Found, Type) == 0)) {
    return;
  }

  blkid_probe_filter_superblocks_type (Probe, BLKID_FLTR_NOTIN, Types);
  if ((blkid_do_probe (Probe) != 0) || (blkid_probe_lookup_value (Probe, "TYPE", &Found, NULL) != 0)) {
    Found = "an unknown format";
  }

  snprintf (Rival->Type, sizeof (Rival->Type), "%s", Found);
}

BOOLEAN
SignatureFindRival (IN BCACHE_DEVICE *Device, IN CONST CHAR8 *Type, OUT SIGNATURE *Rival)
{
  UINT64 Size = Device->Size - Device->Size % Device->BlockSize;
  UINT64 Start = MIN (Size, PROBED_START);
  int Copy = memfd_create ("ends", MFD_CLOEXEC);
  blkid_probe Probe = blkid_new_probe ();
  BOOLEAN Ok;

  ZeroMem (Rival, sizeof (*Rival));
  Ok = (((Copy >= 0) && (Probe != NULL) && (ftruncate (Copy, (off_t)Size) == 0)) || RefuseCopy (Device)) &&
       CopyRange (Device, 0, Start, Copy) &&
       CopyRange (Device, MAX (Start, Size - MIN (Size, PROBED_END)), Size, Copy) &&
       ((blkid_probe_set_device (Probe, Copy, 0, 0) == 0) || RefuseCopy (Device));
  if (Ok) {
    blkid_probe_set_sectorsize (Probe, Device->BlockSize);
    ProbeForRival (Probe, Type, Rival);
  }

  blkid_free_probe (Probe);
  if (Copy >= 0) {
    close (Copy);
  }

  return Ok;
}
