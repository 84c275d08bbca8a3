/** @file
  Runs ModuleLib on facts from the command line, for test_module.py.

    drives "VENDOR DEVICE SUBSYSTEM LINK DRIVE-LIMIT PORT-LIMIT WARNING USED RST LACKS-CACHE|MODEL|SERIAL"...
    controller VENDOR DEVICE CLASS
    link < configuration space
    anchor < block

  Numbers are hexadecimal. A link is its width times 0x100 plus its speed.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <Library/ModuleLib.h>

STATIC UINT32
NextNumber (IN OUT CHAR8 **Cursor)
{
  return (UINT32)strtoul (*Cursor, Cursor, 16);
}

STATIC MODULE_LINK
NextLink (IN OUT CHAR8 **Cursor)
{
  UINT32 Number = NextNumber (Cursor);

  return (MODULE_LINK){ .Width = (UINT8)(Number >> 8), .Speed = (UINT8)Number };
}

STATIC VOID
NextField (IN OUT CHAR8 **Cursor, OUT CHAR8 *Buffer, IN UINTN Size)
{
  TEXT Text = TextStart (Buffer, Size);
  UINTN Length = strcspn (++*Cursor, "|");

  TextAppendUntrusted (&Text, *Cursor, Length);
  *Cursor += Length;
}

STATIC VOID
PrintFinding (IN CONST MODULE_DRIVE *Drive, IN MODULE_FINDING Finding)
{
  CHAR8 Message[MODULE_MESSAGE_SIZE];

  ModuleDescribe (Drive, Finding, Message, sizeof (Message));
  printf ("|%s=%s", ModuleFindingName (Finding), Message);
}

STATIC VOID
Recognise (IN CHAR8 **Facts, IN UINTN Count)
{
  MODULE_DRIVE *Drives = (Count == 0) ? NULL : calloc (Count, sizeof (*Drives));

  for (UINTN Index = 0; Index < Count; Index++) {
    MODULE_DRIVE *Drive = &Drives[Index];
    CHAR8 *Cursor = Facts[Index];

    Drive->VendorId = (UINT16)NextNumber (&Cursor);
    Drive->DeviceId = (UINT16)NextNumber (&Cursor);
    Drive->SubsystemId = (UINT16)NextNumber (&Cursor);
    Drive->Link = NextLink (&Cursor);
    Drive->DriveLimit = NextLink (&Cursor);
    Drive->PortLimit = NextLink (&Cursor);
    Drive->CriticalWarning = (UINT8)NextNumber (&Cursor);
    Drive->PercentUsed = (UINT8)NextNumber (&Cursor);
    Drive->HasRstSignature = NextNumber (&Cursor) != 0;
    Drive->LacksCache = NextNumber (&Cursor) != 0;
    NextField (&Cursor, Drive->Model, sizeof (Drive->Model));
    NextField (&Cursor, Drive->Serial, sizeof (Drive->Serial));
  }

  ModuleRecognise (Drives, Count);

  for (UINTN Index = 0; Index < Count; Index++) {
    MODULE_DRIVE *Drive = &Drives[Index];

    printf (
      "%s|%d|%td",
      (Drive->Product != NULL) ? Drive->Product : "",
      Drive->Role,
      (Drive->Partner != NULL) ? Drive->Partner - Drives : -1);
    for (MODULE_FINDING Finding = ModuleFindingNone; Finding < ModuleFindingCount; Finding++) {
      if (ModuleReports (Drive, Finding)) {
        PrintFinding (Drive, Finding);
      }
    }
    puts ("");
  }
  free (Drives);
}

int
main (int Count, char **Arguments)
{
  UINT8 Config[MODULE_CONFIG_SIZE];
  UINT8 Anchor[MODULE_RST_SIGNATURE_SIZE];
  MODULE_LINK Trained;
  MODULE_LINK Limit;
  CONST CHAR8 *Command = (Count > 1) ? Arguments[1] : "";

  if (strcmp (Command, "drives") == 0) {
    Recognise (Arguments + 2, (UINTN)Count - 2);
  } else if ((strcmp (Command, "controller") == 0) && (Count == 5)) {
    PrintFinding (
      NULL,
      ModuleCheckController (
        (UINT16)NextNumber (&Arguments[2]), (UINT16)NextNumber (&Arguments[3]), NextNumber (&Arguments[4])));
  } else if ((strcmp (Command, "link") == 0) && (fread (Config, sizeof (Config), 1, stdin) == 1)) {
    ModuleParseLink (Config, &Trained, &Limit);
    printf ("x%u Gen%u of x%u Gen%u", Trained.Width, Trained.Speed, Limit.Width, Limit.Speed);
  } else if ((strcmp (Command, "anchor") == 0) && (fread (Anchor, sizeof (Anchor), 1, stdin) == 1)) {
    printf ("%d", ModuleIsRstAnchor (Anchor));
  } else {
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
