/** @file
  A file that has its name only when it is complete and synced, and never takes the name of another.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef NEW_FILE_H_
#define NEW_FILE_H_

#include <Base.h>
#include <limits.h>

/// Must stay where it is in memory until it is closed.
typedef struct NEW_FILE {
  int Descriptor;
  CONST CHAR8 *Path;
  CHAR8 Folder[PATH_MAX];
  CHAR8 Partial[PATH_MAX + 32]; ///< Its name for now, on a file system that has no nameless files. Otherwise empty.
  struct NEW_FILE *Older;
} NEW_FILE;

/** Starts an empty file that only its owner can read, or leaves a refusal. Only success needs NewFileClose(). **/
BOOLEAN
NewFileOpen (OUT NEW_FILE *File, IN CONST CHAR8 *Path);

/** Leaves a refusal that gives errno as the reason, and returns FALSE. **/
BOOLEAN
NewFileFail (IN CONST NEW_FILE *File);

/** Syncs the file and gives it its name, or leaves a refusal. **/
BOOLEAN
NewFilePublish (IN OUT NEW_FILE *File);

/** Closes the newest open file, and removes it unless it was published. **/
VOID
NewFileClose (IN OUT NEW_FILE *File);

#endif
