/** @file
  The fallback loader: what its two halves share.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef FALLBACK_H_
#define FALLBACK_H_

#include <Uefi.h>

/**
  Load and start an image. Firmware applies Secure Boot to it.

  @param[in] Device  The handle of the file system that holds it.
  @param[in] Path    Its path from the root.

  @return  Why it could not be loaded, or else what it returned.
**/
EFI_STATUS
StartFile (IN EFI_HANDLE Device, IN CONST CHAR16 *Path);

/**
  Start each OS loader on a file system in turn. Returns only if none takes over.

  @param[in] Device  The handle of the file system.
**/
VOID
StartLoaders (IN EFI_HANDLE Device);

#endif
