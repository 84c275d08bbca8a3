/** @file
  The files of the running system: sysfs, /dev and /run.

  Paths are printf formats. TIERCACHE_SYSROOT moves all of them into a folder, for tests.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_H_
#define SYSTEM_H_

#include <Base.h>
#include <glob.h>
#include <limits.h>

#define BLOCK_FOLDER "/sys/class/block/"

#define FORMAT(Index) __attribute__ ((format (printf, Index, (Index) + 1)))

/// Strings that are passed by value, so that nobody has to free them.
typedef struct {
  CHAR8 Text[PATH_MAX];
} PATH;

typedef struct {
  CHAR8 Text[NAME_MAX + 1];
} WORD;

/** Returns a system file's real place. **/
FORMAT (1)
PATH
SystemPath (IN CONST CHAR8 *Format, ...);

/** Tells whether a file exists. **/
BOOLEAN
SystemHas (IN PATH Path);

/** Returns a file's first line, or nothing. **/
WORD
SystemRead (IN PATH Path);

/** Returns the first MiB of a text file, or nothing, for free(). **/
CHAR8 *
SystemReadText (IN PATH Path);

/** Returns the decimal or 0x number in a file, or 0. **/
UINT64
SystemNumber (IN PATH Path);

/** Fills a buffer from the start of a file, and the rest of it with zeros. **/
VOID
SystemReadBytes (IN PATH Path, OUT VOID *Buffer, IN UINTN Size);

/** Follows every link in a path, and returns the last component of the result, or nothing. **/
WORD
SystemResolve (IN PATH Path);

/** Tells whether a file's first line is Text. **/
BOOLEAN
SystemHolds (IN PATH Path, IN CONST CHAR8 *Text);

/** Writes a line to a file that exists, in one call as sysfs needs. Sets errno on failure. **/
BOOLEAN
SystemWrite (IN PATH Path, IN CONST CHAR8 *Text);

/** Like SystemWrite(), with more flags for open(). **/
BOOLEAN
SystemWriteWith (IN PATH Path, IN int Flags, IN CONST CHAR8 *Text);

/** Gives a file new contents that everyone may read. A reader, also after a power cut, finds the old or the new. **/
BOOLEAN
SystemReplace (IN PATH Path, IN CONST VOID *Data, IN UINTN Size);

/** Removes the files that match a pattern, and tells whether there were any. **/
BOOLEAN
SystemRemove (IN PATH Pattern);

/** Lists matching files, for globfree(). **/
glob_t
SystemList (IN PATH Pattern);

/** Returns a path's last component, or the one that is Skip places before it. **/
WORD
PathPart (IN CONST CHAR8 *Path, IN UINTN Skip);

/** Returns the kernel's name for a device that is given by that name, its node or a link. **/
WORD
DeviceName (IN CONST CHAR8 *Device);

/** Returns the whole disk that a partition is on, or else the device itself. **/
WORD
DiskOf (IN CONST CHAR8 *Name);

/** Runs a program from PATH, drops its output, and waits for it. Words end with NULL. FALSE if it fails or is not installed. **/
BOOLEAN
SystemRun (IN CONST CHAR8 *CONST *Words);

#define SYSTEM_RUN(...) SystemRun ((CONST CHAR8 *CONST[]){ __VA_ARGS__, NULL })

/** Returns the time on a clock that never jumps. **/
INT64 SystemMilliseconds (VOID);

/** Sleeps for a moment, unless SystemMilliseconds() has reached Deadline. Returns FALSE if it has. **/
BOOLEAN
SystemPause (IN INT64 Deadline);

#endif
