/** @file
  The files of the running system.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/System.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

PATH
SystemPath (IN CONST CHAR8 *Format, ...)
{
  CONST CHAR8 *Root = getenv ("TIERCACHE_SYSROOT");
  PATH Path;
  va_list Arguments;
  UINTN Length;

  snprintf (Path.Text, sizeof (Path.Text), "%s", (Root != NULL) ? Root : "");
  Length = strlen (Path.Text);
  va_start (Arguments, Format);
  vsnprintf (Path.Text + Length, sizeof (Path.Text) - Length, Format, Arguments);
  va_end (Arguments);
  return Path;
}

BOOLEAN
SystemHas (IN PATH Path)
{
  return access (Path.Text, F_OK) == 0;
}

WORD
SystemRead (IN PATH Path)
{
  WORD Line = { "" };
  FILE *File = fopen (Path.Text, "re");

  if (File != NULL) {
    if (fgets (Line.Text, sizeof (Line.Text), File) == NULL) {
      Line.Text[0] = '\0';
    }

    fclose (File);
  }

  Line.Text[strcspn (Line.Text, "\n")] = '\0';
  return Line;
}

UINT64
SystemNumber (IN PATH Path)
{
  return strtoull (SystemRead (Path).Text, NULL, 0);
}

VOID
SystemReadBytes (IN PATH Path, OUT VOID *Buffer, IN UINTN Size)
{
  FILE *File = fopen (Path.Text, "re");
  UINTN Length = 0;

  if (File != NULL) {
    Length = fread (Buffer, 1, Size, File);
    fclose (File);
  }

  memset ((UINT8 *)Buffer + Length, 0, Size - Length);
}

WORD
SystemResolve (IN PATH Path)
{
  PATH Real;

  return PathPart ((realpath (Path.Text, Real.Text) != NULL) ? Real.Text : "", 0);
}

BOOLEAN
SystemHolds (IN PATH Path, IN CONST CHAR8 *Text)
{
  return strcmp (SystemRead (Path).Text, Text) == 0;
}

STATIC BOOLEAN
WriteLine (IN CONST PATH *Path, IN int Flags, IN CONST CHAR8 *Text)
{
  int File = open (Path->Text, O_WRONLY | O_CLOEXEC | Flags, 0644);
  BOOLEAN Written;
  int Error;

  if (File < 0) {
    return FALSE;
  }

  Written = dprintf (File, "%s\n", Text) > 0;
  Error = errno;
  close (File);
  errno = Error;
  return Written;
}

BOOLEAN
SystemWrite (IN PATH Path, IN CONST CHAR8 *Text)
{
  return WriteLine (&Path, O_TRUNC, Text);
}

STATIC VOID
MakeFolderFor (IN PATH Path)
{
  *strrchr (Path.Text, '/') = '\0';
  mkdir (SystemPath (STATE_FOLDER).Text, 0755);
  mkdir (Path.Text, 0755);
}

VOID
SystemRecord (IN PATH Path, IN CONST CHAR8 *Text)
{
  MakeFolderFor (Path);
  WriteLine (&Path, O_CREAT | O_TRUNC, Text);
}

glob_t
SystemList (IN PATH Pattern)
{
  glob_t List = { 0 };

  glob (Pattern.Text, 0, NULL, &List);
  return List;
}

WORD
PathPart (IN CONST CHAR8 *Path, IN UINTN Skip)
{
  CONST CHAR8 *End = Path + strlen (Path);
  CONST CHAR8 *Slash;
  WORD Part;

  while (((Slash = memrchr (Path, '/', (UINTN)(End - Path))) != NULL) && (Skip > 0)) {
    End = Slash;
    Skip--;
  }

  Path = (Slash != NULL) ? Slash + 1 : Path;
  snprintf (Part.Text, sizeof (Part.Text), "%.*s", (int)(End - Path), Path);
  return Part;
}

WORD
DeviceName (IN CONST CHAR8 *Device)
{
  PATH Real;

  return PathPart (((strchr (Device, '/') != NULL) && (realpath (Device, Real.Text) != NULL)) ? Real.Text : Device, 0);
}

WORD
DiskOf (IN CONST CHAR8 *Name)
{
  PATH Real;

  if (realpath (SystemPath (BLOCK_FOLDER "%s/partition", Name).Text, Real.Text) == NULL) {
    return PathPart (Name, 0);
  }

  return PathPart (Real.Text, 2);
}

VOID
SystemLock (VOID)
{
  PATH Path = SystemPath (STATE_FOLDER "lock");
  int File;

  MakeFolderFor (Path);
  File = open (Path.Text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (File >= 0) {
    flock (File, LOCK_EX);
  }
}

VOID
Note (IN CONST CHAR8 *Format, ...)
{
  PATH Path = SystemPath (STATE_FOLDER "notes");
  CHAR8 Line[1024];
  va_list Arguments;

  va_start (Arguments, Format);
  vsnprintf (Line, sizeof (Line), Format, Arguments);
  va_end (Arguments);

  printf ("TierCache: %s\n", Line);
  fflush (stdout);
  MakeFolderFor (Path);
  WriteLine (&Path, O_CREAT | O_APPEND, Line);
}
