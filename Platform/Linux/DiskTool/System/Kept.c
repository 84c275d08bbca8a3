/** @file
  What the service remembers from one boot to the next.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Kept.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/// The text of the six bytes that BcacheReleaseBacking() replaces.
#define RENEWED_TEXT "00000000-0000-"

WORD
KeptName (IN CONST CHAR8 *Uuid)
{
  WORD Name;

  snprintf (Name.Text, sizeof (Name.Text), "%.22s", Uuid + strnlen (Uuid, strlen (RENEWED_TEXT)));
  return Name;
}

PATH
KeptPath (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name)
{
  return SystemPath ("/var/lib/tiercache/service/%s/%s", Folder, Name);
}

BOOLEAN
KeptWrite (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Name, IN CONST VOID *Data, IN UINTN Size)
{
  mkdir (KeptPath (Folder, "").Text, 0755);
  return SystemReplace (KeptPath (Folder, Name), Data, Size);
}

VOID
KeptRemove (IN CONST CHAR8 *Folder, IN CONST CHAR8 *Pattern)
{
  SystemRemove (KeptPath (Folder, Pattern));
}
