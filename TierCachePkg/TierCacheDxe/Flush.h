/** @file
  Makes a member's writes durable, also where the platform's driver drops flushes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TIERCACHE_FLUSH_H_
#define TIERCACHE_FLUSH_H_

#include "UsbStorage.h"

#include <Protocol/AtaPassThru.h>
#include <Protocol/BlockIo.h>
#include <Protocol/ScsiIo.h>

typedef enum {
  FlushImpossible,
  FlushByBlockIo,
  FlushByAta,
  FlushByScsi,
  FlushByUsb
} FLUSH_METHOD;

typedef struct {
  FLUSH_METHOD Method;
  EFI_BLOCK_IO_PROTOCOL *BlockIo;
  EFI_SCSI_IO_PROTOCOL *Scsi;
  USB_STORAGE Usb;

  struct {
    EFI_ATA_PASS_THRU_PROTOCOL *PassThru;
    UINT16 Port;
    UINT16 MultiplierPort;
  } Ata;
} FLUSHER;

/** Finds a way to flush the drive beneath a Block IO. A SCSI or USB drive is sent one flush, as a trial. **/
VOID
FlusherInit (OUT FLUSHER *Flusher, IN EFI_BLOCK_IO_PROTOCOL *BlockIo, IN EFI_DEVICE_PATH_PROTOCOL *Path);

/** For the debug log. **/
CONST CHAR8 *
FlushMethodName (IN CONST FLUSHER *Flusher);

/** Returns TRUE only if the drive has confirmed that its writes are durable. **/
BOOLEAN
FlushDrive (IN CONST FLUSHER *Flusher);

#endif
