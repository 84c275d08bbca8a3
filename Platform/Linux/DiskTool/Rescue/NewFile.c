/** @file
  A file that has its name only when it is complete and synced.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Rescue/NewFile.h"
#include "Common/Refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_FILES "/proc/self/fd"

STATIC NEW_FILE *volatile mNewest;

STATIC VOID
RemovePartialsAndDie (int Signal)
{
  for (CONST NEW_FILE *File = mNewest; File != NULL; File = File->Older) {
    (void)unlink (File->Partial);
  }

  (void)signal (Signal, SIG_DFL);
  (void)raise (Signal);
}

STATIC VOID
CatchSignals (VOID)
{
  STATIC CONST int Signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

  // What nohup has turned off stays off.
  for (UINTN Index = 0; Index < ARRAY_SIZE (Signals); Index++) {
    if (signal (Signals[Index], RemovePartialsAndDie) == SIG_IGN) {
      (void)signal (Signals[Index], SIG_IGN);
    }
  }

  // A limit on file sizes is then an error like any other.
  (void)signal (SIGXFSZ, SIG_IGN);
}

BOOLEAN
NewFileFail (IN CONST NEW_FILE *File)
{
  return REFUSE ("cannot write %s: %s.", File->Path, strerror (errno));
}

BOOLEAN
NewFileOpen (OUT NEW_FILE *File, IN CONST CHAR8 *Path)
{
  CONST CHAR8 *Slash = strrchr (Path, '/');
  struct stat Existing;

  *File = (NEW_FILE){ .Descriptor = -1, .Path = Path, .Folder = ".", .Older = mNewest };

  // A name that cannot be given must not be found out after hours of copying.
  if ((lstat (Path, &Existing) != 0) && ((errno != ENOENT) || (Path[0] == '\0'))) {
    return NewFileFail (File);
  }

  if (Slash != NULL) {
    (void)snprintf (File->Folder, sizeof (File->Folder), "%.*s", (int)(Slash + 1 - Path), Path);
  }

  CatchSignals ();
  if (access (OWN_FILES, X_OK) == 0) {
    File->Descriptor = open (File->Folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
  }

  if (File->Descriptor < 0) {
    (void)snprintf (File->Partial, sizeof (File->Partial), "%s/unfinished-export-XXXXXX", File->Folder);
    File->Descriptor = mkostemp (File->Partial, O_CLOEXEC);
  }

  if (File->Descriptor < 0) {
    return NewFileFail (File);
  }

  mNewest = File;
  return TRUE;
}

/** File systems differ in which way of renaming without replacing they have. **/
STATIC BOOLEAN
RenamePartial (IN CONST NEW_FILE *File)
{
  int Reserved;

  if (
    (renameat2 (AT_FDCWD, File->Partial, AT_FDCWD, File->Path, RENAME_NOREPLACE) == 0) ||
    (link (File->Partial, File->Path) == 0)) {
    return TRUE;
  }

  Reserved = open (File->Path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (Reserved < 0) {
    return FALSE;
  }

  (void)close (Reserved);
  if (rename (File->Partial, File->Path) != 0) {
    int Error = errno;

    (void)unlink (File->Path);
    errno = Error;
    return FALSE;
  }

  return TRUE;
}

STATIC BOOLEAN
GiveName (IN CONST NEW_FILE *File)
{
  CHAR8 Nameless[sizeof (OWN_FILES) + 16];

  if (File->Partial[0] != '\0') {
    return RenamePartial (File);
  }

  (void)snprintf (Nameless, sizeof (Nameless), OWN_FILES "/%d", File->Descriptor);
  return linkat (AT_FDCWD, Nameless, AT_FDCWD, File->Path, AT_SYMLINK_FOLLOW) == 0;
}

BOOLEAN
NewFilePublish (IN OUT NEW_FILE *File)
{
  int Folder;
  BOOLEAN Synced;

  if ((fsync (File->Descriptor) != 0) || !GiveName (File)) {
    return NewFileFail (File);
  }

  // Not every folder can be opened or synced alone.
  Folder = open (File->Folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  Synced = ((Folder >= 0) && (fsync (Folder) == 0)) || (syncfs (File->Descriptor) == 0) || NewFileFail (File);
  if (Folder >= 0) {
    (void)close (Folder);
  }

  if (!Synced) {
    (void)unlink (File->Path);
  }

  return Synced;
}

VOID
NewFileClose (IN OUT NEW_FILE *File)
{
  (void)close (File->Descriptor);
  if (File->Partial[0] != '\0') {
    (void)unlink (File->Partial);
  }

  mNewest = File->Older;
}
