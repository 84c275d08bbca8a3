/** @file
  The debug log, for integrators. Every line starts with "TierCacheDxe: ". Release builds contain none of it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TIERCACHE_LOG_H_
#define TIERCACHE_LOG_H_

#include <Uefi.h>

#include <Library/DebugLib.h>
#include <Protocol/DevicePath.h>

#define LOG_PREFIX "TierCacheDxe: "

#ifdef MDEPKG_NDEBUG

#define LOG_IF_ERROR(Call) (Call)
#define LOG_IF_NULL(Call)  (Call)
#define LOG_DEVICE(Path, What)

#else

/// Each gives the result of a call that should not fail, and logs it if it does.
#define LOG_IF_ERROR(Call)     LogIfError ((Call), #Call, __func__)
#define LOG_IF_NULL(Call)      LogIfNull ((Call), #Call, __func__)

/// Logs what was found out about a device.
#define LOG_DEVICE(Path, What) LogDevice (Path, What)

EFI_STATUS
LogIfError (IN EFI_STATUS Status, IN CONST CHAR8 *Call, IN CONST CHAR8 *Caller);

VOID *
LogIfNull (IN VOID *Result, IN CONST CHAR8 *Call, IN CONST CHAR8 *Caller);

VOID
LogDevice (IN CONST EFI_DEVICE_PATH_PROTOCOL *Path, IN CONST CHAR8 *What);

#endif

#endif
