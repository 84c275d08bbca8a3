/** @file
  Sends a SCSI command to a USB drive, for which UEFI has no pass-through protocol.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TIERCACHE_USB_STORAGE_H_
#define TIERCACHE_USB_STORAGE_H_

#include <Uefi.h>

#include <Protocol/UsbIo.h>

typedef struct {
  EFI_USB_IO_PROTOCOL *UsbIo;
  UINT8 Interface;
  UINT8 InEndpoint;
  UINT8 OutEndpoint;
  UINT8 Unit;
} USB_STORAGE;

/** Returns FALSE unless the interface takes SCSI commands by the bulk-only transport. Sends nothing. **/
BOOLEAN
UsbStorageInit (OUT USB_STORAGE *Storage, IN EFI_USB_IO_PROTOCOL *UsbIo, IN UINT8 Unit);

/** Runs a command that has no data, and tells whether it succeeded. Call it at TPL_CALLBACK. **/
BOOLEAN
UsbStorageRun (IN CONST USB_STORAGE *Storage, IN CONST UINT8 *Command, IN UINT8 Length, IN UINTN TimeoutSeconds);

#endif
