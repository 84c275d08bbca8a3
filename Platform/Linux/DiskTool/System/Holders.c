/** @file
  Names what keeps a block device busy, and the commands that release it.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Holders.h"
#include "Common/Device.h"
#include "Common/Refusal.h"
#include "System/System.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define MAX_STACK    256
#define MAX_DEPTH    16
#define LIST_SIZE    4096
#define MOUNT_FIELDS 16

#define LVM_START             "LVM-"
#define LVM_GROUP_UUID_LENGTH 32

/// A name with no other letters means the same to every shell, and cannot be taken for an option after the first.
#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"

typedef struct {
  CHAR8 Text[LIST_SIZE];
  BOOLEAN Overflowed;
} LIST;

typedef struct {
  UINTN Count;
  WORD Stack[MAX_STACK]; ///< The device and all that is built on it, each before what it lies on.
  LIST Facts;
  LIST Commands;
  BOOLEAN HoldsSystem;
} HOLDERS;

CONST CHAR8 *
HoldersSudo (VOID)
{
  return (getenv ("SUDO_USER") != NULL) ? "sudo " : "";
}

/** An item that does not fit is left out whole. **/
FORMAT (3)
STATIC VOID
Add (IN OUT LIST *List, IN CONST CHAR8 *Separator, IN CONST CHAR8 *Format, ...)
{
  UINTN Used = strlen (List->Text);
  CHAR8 Item[LIST_SIZE];
  va_list Values;

  va_start (Values, Format);
  vsnprintf (Item, sizeof (Item), Format, Values);
  va_end (Values);
  if (
    (UINTN)snprintf (List->Text + Used, LIST_SIZE - Used, "%s%s", (Used > 0) ? Separator : "", Item) >=
    LIST_SIZE - Used - 1) {
    List->Text[Used] = '\0';
    List->Overflowed = TRUE;
  }
}

#define ADD_FACT(Holders, ...)            Add (&(Holders)->Facts, "; ", __VA_ARGS__)
#define ADD_COMMAND(Holders, Format, ...) Add (&(Holders)->Commands, " && ", "%s" Format, HoldersSudo (), __VA_ARGS__)

STATIC BOOLEAN
IsPlain (IN CONST CHAR8 *Name)
{
  return (Name[0] != '\0') && (Name[0] != '-') && (Name[strspn (Name, PLAIN_LETTERS)] == '\0');
}

/** Returns the name of the device in the stack that has this name, or else NULL. **/
STATIC CONST CHAR8 *
FindInStack (IN CONST HOLDERS *Holders, IN WORD Name)
{
  for (UINTN Index = 0; Index < Holders->Count; Index++) {
    if (strcmp (Holders->Stack[Index].Text, Name.Text) == 0) {
      return Holders->Stack[Index].Text;
    }
  }

  return NULL;
}

STATIC CONST CHAR8 *
FindByNumber (IN CONST HOLDERS *Holders, IN dev_t Number)
{
  return FindInStack (Holders, SystemResolve (SystemPath ("/sys/dev/block/%u:%u", major (Number), minor (Number))));
}

// NOLINTBEGIN(misc-no-recursion): Depth ends it.
STATIC VOID
Climb (IN OUT HOLDERS *Holders, IN WORD Name, IN UINTN Depth)
{
  glob_t Above;
  glob_t Partitions;

  if ((Depth == 0) || (FindInStack (Holders, Name) != NULL)) {
    return;
  }

  Above = SystemList (SystemPath (BLOCK_FOLDER "%s/holders/*", Name.Text));
  Partitions = SystemList (SystemPath (BLOCK_FOLDER "%s/*/partition", Name.Text));
  for (UINTN Index = 0; Index < Above.gl_pathc; Index++) {
    Climb (Holders, PathPart (Above.gl_pathv[Index], 0), Depth - 1);
  }

  for (UINTN Index = 0; Index < Partitions.gl_pathc; Index++) {
    Climb (Holders, PathPart (Partitions.gl_pathv[Index], 1), Depth - 1);
  }

  globfree (&Above);
  globfree (&Partitions);
  if (Holders->Count < MAX_STACK) {
    Holders->Stack[Holders->Count++] = Name;
  }
}
// NOLINTEND(misc-no-recursion)

/** The kernel's tables spell a space, a tab, a newline and a backslash in octal. **/
STATIC CHAR8 *
Unescape (IN OUT CHAR8 *Field)
{
  CHAR8 *To = Field;

  for (CONST CHAR8 *From = Field; *From != '\0'; From++) {
    if ((*From == '\\') && (strspn (From + 1, "01234567") >= 3)) {
      *To++ = (CHAR8)(((From[1] - '0') << 6) | ((From[2] - '0') << 3) | (From[3] - '0'));
      From += 3;
    } else {
      *To++ = *From;
    }
  }

  *To = '\0';
  return Field;
}

STATIC VOID
FindSwap (IN OUT HOLDERS *Holders)
{
  CHAR8 *Table = SystemReadText (SystemPath ("/proc/swaps"));
  CHAR8 *Rest;

  for (CHAR8 *Line = strtok_r (Table, "\n", &Rest); Line != NULL; Line = strtok_r (NULL, "\n", &Rest)) {
    struct stat Status;

    Line[strcspn (Line, " \t")] = '\0';
    if (
      (Line[0] == '/') && (stat (SystemPath ("%s", Unescape (Line)).Text, &Status) == 0) &&
      (FindByNumber (Holders, S_ISBLK (Status.st_mode) ? Status.st_rdev : Status.st_dev) != NULL)) {
      ADD_FACT (Holders, "%s is in use as swap", Line);
      ADD_COMMAND (Holders, "swapoff %s", IsPlain (Line) ? Line : "-a");
    }
  }

  free (Table);
}

STATIC VOID
AddMount (IN OUT HOLDERS *Holders, IN OUT CHAR8 *Line)
{
  CHAR8 *Fields[MOUNT_FIELDS];
  CONST CHAR8 *Source = "";
  CONST CHAR8 *Name;
  UINTN Count = 0;
  CHAR8 *Rest;

  for (CHAR8 *Field = strtok_r (Line, " ", &Rest); (Field != NULL) && (Count < MOUNT_FIELDS);
       Field = strtok_r (NULL, " ", &Rest)) {
    Source = ((Count > 2) && (strcmp (Fields[Count - 2], "-") == 0)) ? Unescape (Field) : Source;
    Fields[Count++] = Field;
  }

  if (Count < 5) {
    return;
  }

  // Btrfs reports a made-up device number.
  Name = FindInStack (Holders, SystemResolve (SystemPath ("/sys/dev/block/%s", Fields[2])));
  if ((Name == NULL) && (strncmp (Source, "/dev/", strlen ("/dev/")) == 0)) {
    Name = FindInStack (Holders, SystemResolve (SystemPath ("%s", Source)));
  }

  if (Name != NULL) {
    CONST CHAR8 *Point = Unescape (Fields[4]);

    Holders->HoldsSystem |= (strcmp (Point, "/") == 0) || (strcmp (Point, "/usr") == 0);
    ADD_FACT (Holders, "/dev/%s is mounted on %s", Name, Point);

    // A mount point may be a label from the disk.
    ADD_COMMAND (Holders, "umount %s%s", IsPlain (Point) ? "" : "/dev/", IsPlain (Point) ? Point : Name);
  }
}

/** The last mount comes first, because it may lie on an earlier one. **/
STATIC VOID
FindMounts (IN OUT HOLDERS *Holders)
{
  CHAR8 *Table = SystemReadText (SystemPath ("/proc/self/mountinfo"));

  for (CHAR8 *End = strrchr (Table, '\n'); End != NULL; End = strrchr (Table, '\n')) {
    AddMount (Holders, End + 1);
    *End = '\0';
  }

  AddMount (Holders, Table);
  free (Table);
}

STATIC WORD
MappingUuid (IN CONST CHAR8 *Name)
{
  return SystemRead (SystemPath (BLOCK_FOLDER "%s/dm/uuid", Name));
}

STATIC BOOLEAN
IsInSameGroup (IN CONST CHAR8 *Name, IN CONST CHAR8 *Other)
{
  WORD Uuid = MappingUuid (Name);

  return (strncmp (Uuid.Text, LVM_START, strlen (LVM_START)) == 0) &&
         (strncmp (Uuid.Text, MappingUuid (Other).Text, strlen (LVM_START) + LVM_GROUP_UUID_LENGTH) == 0);
}

/** Thin pools, snapshots and mirrors have hidden volumes below them, which lvchange does not take. **/
STATIC BOOLEAN
GroupHasLayers (IN CONST HOLDERS *Holders, IN CONST CHAR8 *Name)
{
  BOOLEAN Has = FALSE;

  for (UINTN Index = 0; !Has && (Index + 1 < Holders->Count); Index++) {
    CONST CHAR8 *Lower = Holders->Stack[Index].Text;
    glob_t Above = SystemList (SystemPath (BLOCK_FOLDER "%s/holders/*", Lower));

    for (UINTN Upper = 0; Upper < Above.gl_pathc; Upper++) {
      Has = Has || (IsInSameGroup (Name, Lower) && IsInSameGroup (Name, PathPart (Above.gl_pathv[Upper], 0).Text));
    }

    globfree (&Above);
  }

  return Has;
}

/** A mapping is named GROUP-VOLUME, with each dash of their own doubled. **/
STATIC WORD
GroupName (IN CONST CHAR8 *Mapping)
{
  WORD Group = { "" };

  for (CHAR8 *To = Group.Text; (*Mapping != '\0') && ((Mapping[0] != '-') || (Mapping[1] == '-')); Mapping++) {
    Mapping += *Mapping == '-';
    *To++ = *Mapping;
  }

  return Group;
}

/** Releases all of a group at its lowest volume, when nothing is left on any of them. FALSE if it is not LVM's. **/
STATIC BOOLEAN
AddLayeredGroup (IN OUT HOLDERS *Holders, IN UINTN Position)
{
  CONST CHAR8 *Name = Holders->Stack[Position].Text;
  WORD Group = GroupName (SystemRead (SystemPath (BLOCK_FOLDER "%s/dm/name", Name)).Text);

  if (!IsPlain (Group.Text) || !GroupHasLayers (Holders, Name)) {
    return FALSE;
  }

  for (UINTN Index = Position + 1; Index + 1 < Holders->Count; Index++) {
    if (IsInSameGroup (Name, Holders->Stack[Index].Text)) {
      return TRUE;
    }
  }

  ADD_FACT (Holders, "%s is an active LVM group on it", Group.Text);
  ADD_COMMAND (Holders, "vgchange -an %s", Group.Text);
  return TRUE;
}

STATIC VOID
AddMapping (IN OUT HOLDERS *Holders, IN CONST CHAR8 *Name)
{
  STATIC CONST struct {
    CONST CHAR8 *UuidStart;
    CONST CHAR8 *Kind;
    CONST CHAR8 *Command;
  } Kinds[] = {
    { "CRYPT-", "an open encrypted device", "cryptsetup close " },
    { LVM_START, "an active LVM volume", "lvchange -an /dev/mapper/" },
    { "mpath-", "a multipath device", "multipath -f " },
    { "", "a device-mapper device", "dmsetup remove " },
  };
  WORD Uuid = MappingUuid (Name);
  WORD Mapping = SystemRead (SystemPath (BLOCK_FOLDER "%s/dm/name", Name));
  WORD Number = SystemRead (SystemPath (BLOCK_FOLDER "%s/dev", Name));
  UINTN Major = strcspn (Number.Text, ":");
  UINTN Index = 0;

  while (strncmp (Uuid.Text, Kinds[Index].UuidStart, strlen (Kinds[Index].UuidStart)) != 0) {
    Index++;
  }

  ADD_FACT (Holders, "%s is %s on it", Mapping.Text, Kinds[Index].Kind);
  if (IsPlain (Mapping.Text) || (Number.Text[Major] == '\0')) {
    ADD_COMMAND (Holders, "%s%s", Kinds[Index].Command, IsPlain (Mapping.Text) ? Mapping.Text : Name);
  } else {
    ADD_COMMAND (Holders, "dmsetup remove -j %.*s -m %s", (int)Major, Number.Text, Number.Text + Major + 1);
  }
}

/** The last of the stack is the busy device itself, which is to stay. **/
STATIC VOID
FindLayers (IN OUT HOLDERS *Holders)
{
  for (UINTN Index = 0; Index + 1 < Holders->Count; Index++) {
    CONST CHAR8 *Name = Holders->Stack[Index].Text;

    if (SystemHas (SystemPath (BLOCK_FOLDER "%s/dm", Name))) {
      if (!AddLayeredGroup (Holders, Index)) {
        AddMapping (Holders, Name);
      }
    } else if (SystemHas (SystemPath (BLOCK_FOLDER "%s/md", Name))) {
      ADD_FACT (Holders, "/dev/%s is a RAID array on it", Name);
      ADD_COMMAND (Holders, "mdadm --stop /dev/%s", Name);
    } else if (SystemHas (SystemPath (BLOCK_FOLDER "%s/bcache/dev", Name))) {
      // Its volume has the same folder, and comes earlier.
      if (strncmp (Name, "bcache", strlen ("bcache")) != 0) {
        ADD_FACT (Holders, "/dev/%s is the slow drive of a running volume", Name);
        ADD_COMMAND (Holders, "sh -c 'echo 1 >" BLOCK_FOLDER "%s/bcache/stop'", Name);
      }
    } else if (SystemHas (SystemPath (BLOCK_FOLDER "%s/bcache/set", Name))) {
      ADD_FACT (Holders, "/dev/%s is a running cache", Name);
      ADD_COMMAND (Holders, "sh -c 'echo 1 >" BLOCK_FOLDER "%s/bcache/set/stop'", Name);
    }
  }
}

/** Gives the first other process that has one of the devices open. **/
STATIC BOOLEAN
FindProcess (IN CONST HOLDERS *Holders, OUT WORD *Process)
{
  glob_t Files = SystemList (SystemPath ("/proc/[0-9]*/fd/*"));
  BOOLEAN Found = FALSE;

  for (UINTN Index = 0; !Found && (Index < Files.gl_pathc); Index++) {
    struct stat Status;

    *Process = PathPart (Files.gl_pathv[Index], 2);
    Found = (strtol (Process->Text, NULL, 10) != getpid ()) && (stat (Files.gl_pathv[Index], &Status) == 0) &&
            S_ISBLK (Status.st_mode) && (FindByNumber (Holders, Status.st_rdev) != NULL);
  }

  globfree (&Files);
  return Found;
}

BOOLEAN
HoldersAnyProgram (IN CONST CHAR8 *Name)
{
  HOLDERS *Holders = AllocateOrExit (sizeof (*Holders));
  WORD Process;
  BOOLEAN Found;

  Climb (Holders, PathPart (Name, 0), MAX_DEPTH);
  Found = FindProcess (Holders, &Process);
  free (Holders);
  return Found;
}

BOOLEAN
HoldersRefuse (IN CONST CHAR8 *Path, IN CONST CHAR8 *Name)
{
  HOLDERS *Holders = AllocateOrExit (sizeof (*Holders));
  WORD Process;

  Climb (Holders, PathPart (Name, 0), MAX_DEPTH);
  FindSwap (Holders);
  FindMounts (Holders);
  FindLayers (Holders);
  if (Holders->HoldsSystem) {
    RefusalSet (
      "%s is busy: this system runs from it (%s). Check that it is the drive you meant. If it is, use a live USB.",
      Path,
      Holders->Facts.Text);
  } else if (Holders->Facts.Text[0] != '\0') {
    RefusalSet (
      "%s is busy: %s. To release it, %s `%s`.",
      Path,
      Holders->Facts.Text,
      Holders->Commands.Overflowed ? "begin with" : "run",
      Holders->Commands.Text);
  } else if (FindProcess (Holders, &Process)) {
    RefusalSet (
      "%s is busy: the program %s has it open. Close that, or end it with `%skill %s`.",
      Path,
      SystemRead (SystemPath ("/proc/%s/comm", Process.Text)).Text,
      HoldersSudo (),
      Process.Text);
  } else {
    RefusalSet (
      "%s is busy, but nothing here shows what holds it. It may be mounted in a container, or be part of a ZFS pool "
      "or of a Btrfs file system on several drives. Release that first.",
      Path);
  }

  free (Holders);
  return FALSE;
}
