/** @file
  Writes the debug log.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Log.h"

#include <Library/BaseLib.h>
#include <Library/DevicePathLib.h>
#include <Library/MemoryAllocationLib.h>

#ifndef MDEPKG_NDEBUG

EFI_STATUS
LogIfError (IN EFI_STATUS Status, IN CONST CHAR8 *Call, IN CONST CHAR8 *Caller)
{
  if (EFI_ERROR (Status)) {
    // The function's name, without its arguments.
    DEBUG (
      (DEBUG_ERROR, LOG_PREFIX "%a: %.*a: %r\n", Caller, (UINTN)(AsciiStrStr (Call, "(") - Call) - 1, Call, Status));
  }

  return Status;
}

VOID *
LogIfNull (IN VOID *Result, IN CONST CHAR8 *Call, IN CONST CHAR8 *Caller)
{
  (VOID) LogIfError ((Result == NULL) ? EFI_OUT_OF_RESOURCES : EFI_SUCCESS, Call, Caller);
  return Result;
}

VOID
LogDevice (IN CONST EFI_DEVICE_PATH_PROTOCOL *Path, IN CONST CHAR8 *What)
{
  CHAR16 *Text = DebugPrintEnabled () ? ConvertDevicePathToText (Path, TRUE, TRUE) : NULL;

  DEBUG ((DEBUG_INFO, LOG_PREFIX "%s: %a\n", (Text != NULL) ? Text : L"a device", What));
  if (Text != NULL) {
    FreePool (Text);
  }
}

#endif
