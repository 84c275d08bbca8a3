/** @file
  Whether the driver came by a way that the next boot will take too.

  Firmware has deleted BootNext by now, and BootCurrent need not be our option: with no volume to start, that returns,
  and firmware goes on. So the question is whether BootOrder alone could have led here through our option.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Route.h"
#include "Common/Device.h"
#include "Common/Gpt.h"
#include "Common/Refusal.h"
#include "System/Table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GLOBAL_VARIABLE "/sys/firmware/efi/efivars/%s-8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define MAX_WORDS       2048
#define ATTRIBUTE_WORDS 2 // efivarfs puts these before the value.

// A load option (UEFI specification, 3.1.3) has attributes, a length, a label, and then a device path.
#define OPTION_ACTIVE   0x0001U
#define OPTION_CATEGORY 0x1F00U
#define OPTION_LABEL    3 // In words.

#define OWN_FOLDER "\\EFI\\TierCache\\"

// The hard drive node of a device path.
#define PARTITION_NODE      "\x04\x01\x2a\x00"
#define PARTITION_NODE_SIZE 42
#define PARTITION_NODE_GUID 24

typedef struct {
  UINT16 Words[MAX_WORDS];
  UINTN Count;
} VARIABLE;

typedef struct {
  BOOLEAN Tried; ///< Firmware tries it when it follows BootOrder.
  BOOLEAN Ours;
  CHAR8 Partition[GUID_TEXT_SIZE]; ///< Empty if it names none.
} BOOT_OPTION;

STATIC VOID
ReadVariable (IN CONST CHAR8 *Name, OUT VARIABLE *Variable)
{
  FILE *File = fopen (SystemPath (GLOBAL_VARIABLE, Name).Text, "rbe");

  Variable->Count = 0;
  if (File != NULL) {
    if (fread (Variable->Words, sizeof (UINT16), ATTRIBUTE_WORDS, File) == ATTRIBUTE_WORDS) {
      Variable->Count = fread (Variable->Words, sizeof (UINT16), MAX_WORDS, File);
    }

    fclose (File);
  }
}

STATIC BOOT_OPTION
ReadOption (IN UINTN Number)
{
  BOOT_OPTION Option = { FALSE, FALSE, "" };
  CHAR8 Letters[sizeof (UINT16) * MAX_WORDS + 1];
  UINTN Length = 0;
  CONST UINT8 *Bytes;
  CONST UINT8 *Node;
  VARIABLE Variable;
  UINTN Size;
  WORD Name;

  snprintf (Name.Text, sizeof (Name.Text), "Boot%04X", (unsigned)Number);
  ReadVariable (Name.Text, &Variable);
  if (Variable.Count <= OPTION_LABEL) {
    return Option;
  }

  Bytes = (CONST UINT8 *)&Variable.Words[OPTION_LABEL];
  Size = (Variable.Count - OPTION_LABEL) * sizeof (UINT16);
  Option.Tried = (Variable.Words[0] & (OPTION_ACTIVE | OPTION_CATEGORY)) == OPTION_ACTIVE;

  // The file's name is UTF-16 at any alignment, and some firmware stores it in capitals.
  for (UINTN Index = 0; Index < Size; Index++) {
    if (Bytes[Index] != 0) {
      Letters[Length++] = (CHAR8)Bytes[Index];
    }
  }

  Letters[Length] = '\0';
  Option.Ours = strcasestr (Letters, OWN_FOLDER) != NULL;
  Node = memmem (Bytes, Size, PARTITION_NODE, sizeof (PARTITION_NODE) - 1);
  if ((Node != NULL) && ((UINTN)(Bytes + Size - Node) >= PARTITION_NODE_SIZE)) {
    GptGuidText (Node + PARTITION_NODE_GUID, Option.Partition);
  }

  return Option;
}

STATIC BOOLEAN
HasOwnOption (VOID)
{
  glob_t Files = SystemList (SystemPath (GLOBAL_VARIABLE, "Boot[0-9A-F][0-9A-F][0-9A-F][0-9A-F]"));
  BOOLEAN Found = FALSE;

  for (UINTN Index = 0; Index < Files.gl_pathc; Index++) {
    Found = Found || ReadOption (strtoul (PathPart (Files.gl_pathv[Index], 0).Text + strlen ("Boot"), NULL, 16)).Ours;
  }

  globfree (&Files);
  return Found;
}

/** Nothing shows that firmware tried the options before ours. One whose partition is here would have booted. **/
STATIC BOOLEAN
CheckNothingComesFirst (IN CONST VARIABLE *Order, IN UINTN Position)
{
  for (UINTN Index = 0; Index < Position; Index++) {
    BOOT_OPTION Option = ReadOption (Order->Words[Index]);

    if (
      Option.Tried && !Option.Ours && (Option.Partition[0] != '\0') &&
      SystemHas (SystemPath ("/dev/disk/by-partuuid/%s", Option.Partition))) {
      return REFUSE (
        "The driver came from a boot option that is behind Boot%04X in BootOrder, so the next boot might not reach "
        "it. Put TierCache's option first with efibootmgr.",
        Order->Words[Index]);
    }
  }

  return TRUE;
}

STATIC BOOLEAN
CheckStartedFromOrder (VOID)
{
  BOOLEAN PassedOurs = FALSE;
  VARIABLE Current;
  VARIABLE Order;

  ReadVariable ("BootCurrent", &Current);
  ReadVariable ("BootOrder", &Order);

  // Some firmware shows Linux no order at all.
  if ((Current.Count == 0) || (Order.Count == 0)) {
    return TRUE;
  }

  for (UINTN Index = 0; Index < Order.Count; Index++) {
    BOOT_OPTION Option = ReadOption (Order.Words[Index]);

    if (Order.Words[Index] != Current.Words[0]) {
      PassedOurs = PassedOurs || (Option.Ours && Option.Tried);
    } else if (Option.Ours && Option.Tried) {
      return CheckNothingComesFirst (&Order, Index);
    } else {
      // Without an option of ours, firmware has started the fast drive's default loader.
      return PassedOurs || !HasOwnOption () ||
             REFUSE (
               "The driver came from a boot option that BootOrder does not reach before the system's, so the disk "
               "might not start again. Run 'tiercache repair-driver'.");
    }
  }

  return REFUSE ("This boot came from an option that is not in BootOrder, so the disk might not start again.");
}

BOOLEAN
RouteCheckInstalled (VOID)
{
  HAND_OFF_TABLE *Table = AllocateOrExit (sizeof (*Table));
  HAND_OFF_STATUS Status = HandOffLoad (NULL, Table);
  UINT8 Route = (Status == HandOffOk) ? Table->Route : HandOffRouteUnknown;

  free (Table);
  if ((Status != HandOffOk) && (Status != HandOffNewer)) {
    return REFUSE ("The firmware did not run the TierCache driver at this boot, so the disk would not start again.");
  }

  if (Route == HandOffRouteRescueStick) {
    return REFUSE ("The driver came from the rescue stick at this boot, so the disk might not start without it.");
  }

  return ((Route != HandOffRouteStage) && (Route != HandOffRouteFallback)) || CheckStartedFromOrder ();
}
