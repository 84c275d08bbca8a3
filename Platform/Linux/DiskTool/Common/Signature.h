/** @file
  Asks libblkid what a device holds.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SIGNATURE_H_
#define SIGNATURE_H_

#include <Library/BcacheLib.h>

typedef struct {
  CHAR8 Type[32]; ///< As blkid spells it, such as "ext4" or "gpt". Empty where it found nothing.
} SIGNATURE;

/**
  Returns the first signature in Size bytes of a device. Only a FILE_DEVICE, or a window of one, can be asked about,
  and errors count as nothing found. So this adds to a caller's own checks, and replaces none.

  @param[in] Type  The only one to look for; or NULL for all, partition tables included.
**/
SIGNATURE
SignatureFind (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINT64 Size, IN CONST CHAR8 *Type OPTIONAL);

/** Tells whether SignatureFind() finds a type. **/
BOOLEAN
SignatureIsPresent (IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINT64 Size, IN CONST CHAR8 *Type);

/**
  Finds a signature that would keep udev from calling a device Type. Any device can be asked about: libblkid is shown a
  copy of its two ends. Leaves a refusal if that copy cannot be made.
**/
BOOLEAN
SignatureFindRival (IN BCACHE_DEVICE *Device, IN CONST CHAR8 *Type, OUT SIGNATURE *Rival);

#endif
