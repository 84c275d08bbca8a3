/** @file
  The files of the running system.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/System.h"
#include "Common/Device.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAUSE_MICROSECONDS 10000
#define MAX_TEXT_SIZE      SIZE_1MB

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

CHAR8 *
SystemReadText (IN PATH Path)
{
  CHAR8 *Text = AllocateOrExit (MAX_TEXT_SIZE + 1);

  SystemReadBytes (Path, Text, MAX_TEXT_SIZE);
  return Text;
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

BOOLEAN
SystemWriteWith (IN PATH Path, IN int Flags, IN CONST CHAR8 *Text)
{
  int File = open (Path.Text, O_WRONLY | O_CLOEXEC | Flags, 0644);
  CHAR8 *Line;
  int Length;
  BOOLEAN Written;
  int Error;

  if (File < 0) {
    return FALSE;
  }

  // Not dprintf(), which gives up on a file where it cannot ask for the position, such as /dev/kmsg.
  Length = asprintf (&Line, "%s\n", Text);
  Written = (Length > 0) && (write (File, Line, (UINTN)Length) == Length);
  Error = errno;
  free ((Length > 0) ? Line : NULL);
  close (File);
  errno = Error;
  return Written;
}

BOOLEAN
SystemWrite (IN PATH Path, IN CONST CHAR8 *Text)
{
  return SystemWriteWith (Path, O_TRUNC, Text);
}

BOOLEAN
SystemReplace (IN PATH Path, IN CONST VOID *Data, IN UINTN Size)
{
  WORD Name = PathPart (Path.Text, 0);
  int FolderLength = (int)(strlen (Path.Text) - strlen (Name.Text));
  PATH Draft;
  BOOLEAN Done;
  int File;

  // Patterns, and the programs that show /run/motd.d, pass over a name that starts with a dot.
  snprintf (Draft.Text, sizeof (Draft.Text), "%.*s.draft-%d", FolderLength, Path.Text, getpid ());
  File = open (Draft.Text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (File < 0) {
    return FALSE;
  }

  Done = (fchmod (File, 0644) == 0) && (write (File, Data, Size) == (ssize_t)Size) && (fsync (File) == 0) &&
         (rename (Draft.Text, Path.Text) == 0);
  close (File);
  unlink (Draft.Text);

  Draft.Text[FolderLength] = '\0';
  File = open (Draft.Text, O_RDONLY | O_CLOEXEC);
  if (File >= 0) {
    Done = Done && (fsync (File) == 0);
    close (File);
  }

  return Done;
}

BOOLEAN
SystemRemove (IN PATH Pattern)
{
  glob_t Files = SystemList (Pattern);
  BOOLEAN Any = FALSE;

  for (UINTN Index = 0; Index < Files.gl_pathc; Index++) {
    Any = (unlink (Files.gl_pathv[Index]) == 0) || Any;
  }

  globfree (&Files);
  return Any;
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

BOOLEAN
SystemRun (IN CONST CHAR8 *CONST *Words)
{
  posix_spawn_file_actions_t Streams;
  pid_t Child;
  int Status;
  BOOLEAN Started;

  posix_spawn_file_actions_init (&Streams);
  posix_spawn_file_actions_addopen (&Streams, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2 (&Streams, STDOUT_FILENO, STDERR_FILENO);
  Started = posix_spawnp (&Child, Words[0], &Streams, NULL, (CHAR8 * CONST *)Words, environ) == 0;
  posix_spawn_file_actions_destroy (&Streams);
  return Started && (waitpid (Child, &Status, 0) == Child) && (Status == 0);
}

INT64
SystemMilliseconds (VOID)
{
  struct timespec Now;

  clock_gettime (CLOCK_MONOTONIC, &Now);
  return (INT64)Now.tv_sec * 1000 + Now.tv_nsec / 1000000;
}

BOOLEAN
SystemPause (IN INT64 Deadline)
{
  if (SystemMilliseconds () >= Deadline) {
    return FALSE;
  }

  usleep (PAUSE_MICROSECONDS);
  return TRUE;
}
