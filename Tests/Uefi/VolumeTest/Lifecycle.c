/** @file
  Takes a volume down and up again, and measures what is left behind. The backing must be dirty.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "VolumeTest.h"

#define SAMPLE_SIZE SIZE_256KB

/// Lists and tables reach their steady size within these.
#define CONSOLE_WAIT_MICROSECONDS 600000
#define WARM_UP_ROUNDS            2

typedef struct {
  OUTSTANDING Allocations;
  INTN Handles;
  INTN Opens;
} CENSUS;

STATIC EFI_HANDLE mBacking;
STATIC EFI_HANDLE mCache;
STATIC EFI_HANDLE mDriver;
STATIC UINT32 mSample;

/// A checksum of the volume's start, or 0 if it can't be read.
STATIC UINT32
Sample (IN DISK *Volume)
{
  VOID *Buffer;
  UINT32 Crc;

  Crc = 0;
  Buffer = AllocatePool (SAMPLE_SIZE);
  if (!EFI_ERROR (Volume->Io->ReadBlocks (Volume->Io, Volume->Io->Media->MediaId, 0, SAMPLE_SIZE, Buffer))) {
    gBS->CalculateCrc32 (Buffer, SAMPLE_SIZE, &Crc);
  }

  FreePool (Buffer);
  return Crc;
}

/// Finds the members and the driver from what the volume has open, and counts all that the driver has open.
STATIC VOID
Survey (IN DISK *Volume, OUT CENSUS *Census)
{
  EFI_OPEN_PROTOCOL_INFORMATION_ENTRY *Opens;
  EFI_DEVICE_PATH_PROTOCOL *Path;
  EFI_HANDLE *Handles;
  UINTN HandleCount;
  UINTN OpenCount;
  UINTN Handle;
  UINTN Open;

  mBacking = mCache = NULL;
  Census->Opens = 0;
  gBS->LocateHandleBuffer (AllHandles, NULL, NULL, &HandleCount, &Handles);
  for (Handle = 0; Handle < HandleCount; Handle++) {
    if (EFI_ERROR (gBS->OpenProtocolInformation (Handles[Handle], &gEfiBlockIoProtocolGuid, &Opens, &OpenCount))) {
      continue;
    }

    for (Open = 0; Open < OpenCount; Open++) {
      Census->Opens +=
        (Opens[Open].Attributes & (EFI_OPEN_PROTOCOL_BY_DRIVER | EFI_OPEN_PROTOCOL_BY_CHILD_CONTROLLER)) != 0;
      if (
        Opens[Open].ControllerHandle == Volume->Handle &&
        Opens[Open].Attributes == EFI_OPEN_PROTOCOL_BY_CHILD_CONTROLLER) {
        mDriver = Opens[Open].AgentHandle;
        Path = DevicePathFromHandle (Handles[Handle]);
        if (
          CompareMem (Path, DevicePathFromHandle (Volume->Handle), GetDevicePathSize (Path) - END_DEVICE_PATH_LENGTH) ==
          0) {
          mBacking = Handles[Handle];
        } else {
          mCache = Handles[Handle];
        }
      }
    }

    FreePool (Opens);
  }

  FreePool (Handles);
  Census->Handles = (INTN)HandleCount;
  Census->Allocations = CountOutstanding ();
}

/// Succeeds if the volume is there, on both members and with the same contents.
STATIC EFI_STATUS
ExpectVolume (OUT CENSUS *Census)
{
  DISK Volumes[MAX_VOLUMES];

  if (FindVolumes (Volumes) != 1) {
    return EFI_NOT_FOUND;
  }

  if (mSample == 0 || Sample (&Volumes[0]) != mSample) {
    return EFI_CRC_ERROR;
  }

  Survey (&Volumes[0], Census);
  return mBacking != NULL && mCache != NULL ? EFI_SUCCESS : EFI_NO_MAPPING;
}

/// The two halves of the shell's `reconnect -r`.
STATIC VOID
ConnectEverything (IN BOOLEAN Connect)
{
  EFI_HANDLE *Handles;
  UINTN Count;
  UINTN Index;

  gBS->LocateHandleBuffer (AllHandles, NULL, NULL, &Count, &Handles);
  for (Index = 0; Index < Count; Index++) {
    if (Connect) {
      gBS->ConnectController (Handles[Index], NULL, NULL, TRUE);
    } else {
      gBS->DisconnectController (Handles[Index], NULL, NULL);
    }
  }

  FreePool (Handles);
}

STATIC EFI_STATUS
LoadDriver (VOID)
{
  EFI_LOADED_IMAGE_PROTOCOL *Self;
  EFI_DEVICE_PATH_PROTOCOL *Path;
  EFI_STATUS Status;

  gBS->HandleProtocol (gImageHandle, &gEfiLoadedImageProtocolGuid, (VOID **)&Self);
  Path = FileDevicePath (Self->DeviceHandle, L"\\TierCacheDxe.efi");
  Status = gBS->LoadImage (FALSE, gImageHandle, Path, NULL, 0, &mDriver);
  FreePool (Path);
  if (EFI_ERROR (Status)) {
    return Status;
  }

  SetWatchedDriver (mDriver);
  return gBS->StartImage (mDriver, NULL, NULL);
}

STATIC EFI_STATUS
CycleOnce (IN CONST CHAR16 *How)
{
  DISK Volumes[MAX_VOLUMES];
  EFI_HANDLE Member;
  EFI_STATUS Status;
  UINTN Left;

  Status = EFI_SUCCESS;
  Member = StrCmp (How, L"cache") == 0 ? mCache : mBacking;
  if (StrCmp (How, L"everything") == 0) {
    ConnectEverything (FALSE);
    Left = FindVolumes (Volumes);
    ConnectEverything (TRUE);
    // The driver holds its line until two timer periods after the console is back.
    gBS->Stall (CONSOLE_WAIT_MICROSECONDS);
  } else if (StrCmp (How, L"unload") == 0) {
    Status = gBS->UnloadImage (mDriver);
    Left = FindVolumes (Volumes);
    if (!EFI_ERROR (Status)) {
      Status = LoadDriver ();
    }

    gBS->ConnectController (Member, NULL, NULL, TRUE);
  } else {
    Status = gBS->DisconnectController (Member, NULL, NULL);
    Left = FindVolumes (Volumes);
    gBS->ConnectController (Member, NULL, NULL, TRUE);
  }

  return Left != 0 && !EFI_ERROR (Status) ? EFI_ALREADY_STARTED : Status;
}

/// Starts watching, and cycles until all that the volume holds was allocated under watch.
STATIC EFI_STATUS
WarmUp (IN DISK *Volume, IN CONST CHAR16 *How, OUT CENSUS *Census)
{
  EFI_STATUS Status;
  UINTN Round;

  mSample = Sample (Volume);
  WatchAllocations (TRUE);
  Status = ExpectVolume (Census);
  SetWatchedDriver (mDriver);
  for (Round = 0; Round < WARM_UP_ROUNDS && !EFI_ERROR (Status); Round++) {
    Status = CycleOnce (Round == 0 && StrCmp (How, L"backing") == 0 ? L"cache" : How);
    if (!EFI_ERROR (Status)) {
      Status = ExpectVolume (Census);
    }
  }

  return Status;
}

STATIC VOID
Report (IN UINTN Rounds, IN CONST CENSUS *Before, IN CONST CENSUS *After)
{
  WatchAllocations (FALSE);
  Print (
    L"\nrounds: %lu\nheld: %ld\ngrowth: driver %ld, others %ld, handles %ld, opens %ld\n",
    Rounds,
    After->Allocations.Driver,
    After->Allocations.Driver - Before->Allocations.Driver,
    After->Allocations.Others - Before->Allocations.Others,
    After->Handles - Before->Handles,
    After->Opens - Before->Opens);
}

EFI_STATUS
CycleVolume (IN DISK *Volume, IN CONST CHAR16 *How, IN UINTN Rounds)
{
  CENSUS Before;
  CENSUS After;
  EFI_STATUS Status;
  UINTN Round;

  ZeroMem (&Before, sizeof (Before));
  ZeroMem (&After, sizeof (After));
  Status = WarmUp (Volume, How, &Before);
  for (Round = 0; Round < Rounds && !EFI_ERROR (Status); Round++) {
    Status = CycleOnce (How);
    if (!EFI_ERROR (Status)) {
      Status = ExpectVolume (&After);
    }
  }

  Report (Round, &Before, &After);
  return Status;
}

EFI_STATUS
CycleWithoutDriver (IN DISK *Volume, IN UINTN Rounds)
{
  CENSUS Before;
  CENSUS After;
  EFI_STATUS Status;
  UINTN Round;

  Survey (Volume, &Before);
  Status = gBS->UnloadImage (mDriver);
  if (EFI_ERROR (Status)) {
    return Status;
  }

  WatchAllocations (TRUE);
  for (Round = 0; Round < WARM_UP_ROUNDS + Rounds; Round++) {
    if (Round == WARM_UP_ROUNDS) {
      Survey (Volume, &Before);
    }

    ConnectEverything (FALSE);
    ConnectEverything (TRUE);
  }

  Survey (Volume, &After);
  Report (Rounds, &Before, &After);
  return EFI_SUCCESS;
}

EFI_STATUS
HoldVolume (IN DISK *Volume)
{
  VOID *Io;

  // Firmware closes what this program has open when it exits, so the volume's own handle is the opener.
  return gBS->OpenProtocol (
    Volume->Handle, &gEfiBlockIo2ProtocolGuid, &Io, Volume->Handle, NULL, EFI_OPEN_PROTOCOL_EXCLUSIVE);
}

EFI_STATUS
DisplaceVolume (IN DISK *Volume)
{
  EFI_DEVICE_PATH_PROTOCOL *Path = DuplicateDevicePath (DevicePathFromHandle (Volume->Handle));
  EFI_HANDLE Other = NULL;
  EFI_STATUS Status;
  CENSUS Unused;

  Survey (Volume, &Unused);
  gBS->DisconnectController (mBacking, NULL, NULL);
  Status = gBS->InstallProtocolInterface (&Other, &gEfiDevicePathProtocolGuid, EFI_NATIVE_INTERFACE, Path);
  gBS->ConnectController (mBacking, NULL, NULL, TRUE);
  return Status;
}

EFI_STATUS
StarveDriver (IN DISK *Volume)
{
  DISK Volumes[MAX_VOLUMES];
  CENSUS Before;
  CENSUS After;
  EFI_STATUS Status;
  BOOLEAN Failed;
  UINTN Nth;

  ZeroMem (&Before, sizeof (Before));
  ZeroMem (&After, sizeof (After));
  Status = WarmUp (Volume, L"backing", &Before);
  for (Nth = 1, Failed = TRUE; Failed && !EFI_ERROR (Status); Nth++) {
    gBS->DisconnectController (mBacking, NULL, NULL);
    gBS->DisconnectController (mCache, NULL, NULL);
    FailAllocation (Nth);
    gBS->ConnectController (mBacking, NULL, NULL, TRUE);
    Failed = FailAllocation (0);

    // A starved driver may refuse, but must not serve other data; and it must recover.
    if (FindVolumes (Volumes) != 0 && Sample (&Volumes[0]) != mSample) {
      Status = EFI_CRC_ERROR;
      break;
    }

    gBS->DisconnectController (mBacking, NULL, NULL);
    gBS->DisconnectController (mCache, NULL, NULL);
    gBS->ConnectController (mBacking, NULL, NULL, TRUE);
    Status = ExpectVolume (&After);
  }

  Report (Nth - 1, &Before, &After);
  return Status;
}
