/** @file
  USB mass storage's bulk-only transport, as far as a flush needs it.

  The platform's driver shares the endpoints. It finishes each command before it returns, at TPL_CALLBACK
  as we do, so the two never interleave. After any failure the drive is left ready for its next command.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "UsbStorage.h"

#include "Log.h"

#include <IndustryStandard/Scsi.h>
#include <Library/BaseMemoryLib.h>

#define COMMAND_SIGNATURE SIGNATURE_32 ('U', 'S', 'B', 'C')
#define STATUS_SIGNATURE  SIGNATURE_32 ('U', 'S', 'B', 'S')
#define BULK_ONLY_RESET   0xFF

#define SHORT_TIMEOUT_MS 3000

#pragma pack(1)

typedef struct {
  UINT32 Signature;
  UINT32 Tag;
  UINT32 DataLength;
  UINT8 Direction;
  UINT8 Unit;
  UINT8 CommandLength;
  UINT8 Command[16];
} COMMAND_WRAPPER;

typedef struct {
  UINT32 Signature;
  UINT32 Tag;
  UINT32 Residue;
  UINT8 Outcome;
} STATUS_WRAPPER;

#pragma pack()

/// As a status wrapper numbers them.
typedef enum {
  CommandPassed,
  CommandFailed,
  TransportFailed
} OUTCOME;

/// Far from the platform driver's tags, which count from 1, so that a late answer to it is not taken for ours.
STATIC UINT32 mTag = BIT31;

BOOLEAN
UsbStorageInit (OUT USB_STORAGE *Storage, IN EFI_USB_IO_PROTOCOL *UsbIo, IN UINT8 Unit)
{
  EFI_USB_INTERFACE_DESCRIPTOR Interface;
  EFI_USB_ENDPOINT_DESCRIPTOR Endpoint;

  ZeroMem (Storage, sizeof (*Storage));
  if (
    EFI_ERROR (UsbIo->UsbGetInterfaceDescriptor (UsbIo, &Interface)) ||
    (Interface.InterfaceClass != USB_MASS_STORE_CLASS) || (Interface.InterfaceSubClass != USB_MASS_STORE_SCSI) ||
    (Interface.InterfaceProtocol != USB_MASS_STORE_BOT)) {
    return FALSE;
  }

  Storage->UsbIo = UsbIo;
  Storage->Interface = Interface.InterfaceNumber;
  Storage->Unit = Unit;
  for (UINT8 Index = 0; Index < Interface.NumEndpoints; Index++) {
    if (
      !EFI_ERROR (UsbIo->UsbGetEndpointDescriptor (UsbIo, Index, &Endpoint)) &&
      ((Endpoint.Attributes & USB_ENDPOINT_TYPE_MASK) == USB_ENDPOINT_BULK)) {
      UINT8 *Address =
        ((Endpoint.EndpointAddress & USB_ENDPOINT_DIR_IN) != 0) ? &Storage->InEndpoint : &Storage->OutEndpoint;

      if (*Address == 0) {
        *Address = Endpoint.EndpointAddress;
      }
    }
  }

  return (Storage->InEndpoint != 0) && (Storage->OutEndpoint != 0);
}

STATIC VOID
SendRequest (IN CONST USB_STORAGE *Storage, IN UINT8 Type, IN UINT8 Code, IN UINT8 Target)
{
  EFI_USB_DEVICE_REQUEST Request = { Type, Code, 0, Target, 0 };
  UINT32 Result;

  (VOID) LOG_IF_ERROR (
    Storage->UsbIo->UsbControlTransfer (Storage->UsbIo, &Request, EfiUsbNoData, SHORT_TIMEOUT_MS, NULL, 0, &Result));
}

STATIC VOID
ClearHalt (IN CONST USB_STORAGE *Storage, IN UINT8 Endpoint)
{
  SendRequest (Storage, USB_REQ_TYPE_STANDARD | USB_TARGET_ENDPOINT, USB_REQ_CLEAR_FEATURE, Endpoint);
}

/** Tells whether all of Length was transferred. An endpoint that stalls is cleared, and *Stalled set. **/
STATIC BOOLEAN
Transfer (
  IN CONST USB_STORAGE *Storage,
  IN UINT8 Endpoint,
  IN OUT VOID *Data,
  IN UINTN Length,
  IN UINTN TimeoutMs,
  OUT BOOLEAN *Stalled)
{
  UINTN Done = Length;
  UINT32 Result = 0;
  EFI_STATUS Status =
    LOG_IF_ERROR (Storage->UsbIo->UsbBulkTransfer (Storage->UsbIo, Endpoint, Data, &Done, TimeoutMs, &Result));

  *Stalled = EFI_ERROR (Status) && ((Result & EFI_USB_ERR_STALL) != 0);
  if (*Stalled) {
    ClearHalt (Storage, Endpoint);
  }

  return !EFI_ERROR (Status) && (Done == Length);
}

/** Sends a command, reads DataLength bytes if that is not 0, and then reads the outcome. **/
STATIC OUTCOME
Exchange (
  IN CONST USB_STORAGE *Storage,
  IN CONST UINT8 *Command,
  IN UINT8 Length,
  OUT VOID *Data OPTIONAL,
  IN UINT32 DataLength,
  IN UINTN TimeoutMs)
{
  COMMAND_WRAPPER Request;
  STATUS_WRAPPER Reply;
  BOOLEAN Stalled;

  ASSERT (Length <= sizeof (Request.Command));
  ZeroMem (&Request, sizeof (Request));
  Request.Signature = COMMAND_SIGNATURE;
  Request.Tag = ++mTag;
  Request.DataLength = DataLength;
  Request.Direction = (DataLength != 0) ? USB_ENDPOINT_DIR_IN : 0;
  Request.Unit = Storage->Unit;
  Request.CommandLength = Length;
  CopyMem (Request.Command, Command, Length);
  if (!Transfer (Storage, Storage->OutEndpoint, &Request, sizeof (Request), SHORT_TIMEOUT_MS, &Stalled)) {
    return TransportFailed;
  }

  if (DataLength != 0) {
    (VOID) Transfer (Storage, Storage->InEndpoint, Data, DataLength, TimeoutMs, &Stalled);
  }

  // A drive may stall once before it gives its status.
  if (
    !Transfer (Storage, Storage->InEndpoint, &Reply, sizeof (Reply), TimeoutMs, &Stalled) &&
    !(Stalled && Transfer (Storage, Storage->InEndpoint, &Reply, sizeof (Reply), TimeoutMs, &Stalled))) {
    return TransportFailed;
  }

  return ((Reply.Signature == STATUS_SIGNATURE) && (Reply.Tag == Request.Tag) && (Reply.Outcome < TransportFailed))
           ? (OUTCOME)Reply.Outcome
           : TransportFailed;
}

BOOLEAN
UsbStorageRun (IN CONST USB_STORAGE *Storage, IN CONST UINT8 *Command, IN UINT8 Length, IN UINTN TimeoutSeconds)
{
  STATIC CONST UINT8 RequestSense[6] = { EFI_SCSI_OP_REQUEST_SENSE, 0, 0, 0, sizeof (EFI_SCSI_SENSE_DATA) };
  OUTCOME Outcome = Exchange (Storage, Command, Length, NULL, 0, TimeoutSeconds * 1000);
  EFI_SCSI_SENSE_DATA Sense;

  if (Outcome == CommandPassed) {
    return TRUE;
  }

  // Some drives take no other command until the reason for a failure has been collected.
  if (Outcome == CommandFailed) {
    Outcome = Exchange (Storage, RequestSense, sizeof (RequestSense), &Sense, sizeof (Sense), SHORT_TIMEOUT_MS);
  }

  if (Outcome == TransportFailed) {
    SendRequest (Storage, USB_REQ_TYPE_CLASS | USB_TARGET_INTERFACE, BULK_ONLY_RESET, Storage->Interface);
    ClearHalt (Storage, Storage->InEndpoint);
    ClearHalt (Storage, Storage->OutEndpoint);
  }

  return FALSE;
}
