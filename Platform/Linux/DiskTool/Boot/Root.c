/** @file
  Tells whether the root file system is on a volume that could not start.

  Devices go by blkid's tags, such as UUID=..., wherever they can.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Root.h"
#include "System/State.h"

#include <blkid/blkid.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\n"

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument names a new variable.
#define FOR_EACH_WORD(Word, Text, Separators)                                                                          \
  for (CHAR8 * Rest, *Word = strtok_r (Text, Separators, &Rest); (Word) != NULL;                                       \
       (Word) = strtok_r (NULL, Separators, &Rest))
// NOLINTEND(bugprone-macro-parentheses)

/** Returns what follows Prefix in Text, or NULL. **/
STATIC CONST CHAR8 *
After (IN CONST CHAR8 *Text, IN CONST CHAR8 *Prefix)
{
  return (strncmp (Text, Prefix, strlen (Prefix)) == 0) ? Text + strlen (Prefix) : NULL;
}

/** Joins a tag's name and a value that may end with a comma. **/
STATIC WORD
MakeTag (IN CONST CHAR8 *Name, IN CONST CHAR8 *Value)
{
  WORD Tag;

  snprintf (Tag.Text, sizeof (Tag.Text), "%s%.*s", Name, (int)strcspn (Value, ","), Value);
  return Tag;
}

STATIC WORD
AsTag (IN CONST CHAR8 *Device)
{
  STATIC CONST CHAR8 *CONST Links[][2] = {
    { "/dev/disk/by-uuid/", "UUID=" },
    { "/dev/disk/by-partuuid/", "PARTUUID=" },
    { "/dev/disk/by-label/", "LABEL=" },
  };

  for (UINTN Index = 0; Index < ARRAY_SIZE (Links); Index++) {
    if (After (Device, Links[Index][0]) != NULL) {
      return MakeTag (Links[Index][1], After (Device, Links[Index][0]));
    }
  }

  return MakeTag ("", Device);
}

STATIC BOOLEAN
Exists (IN CONST CHAR8 *Tag)
{
  blkid_cache Devices;
  CHAR8 *Found;

  if (strchr (Tag, '=') == NULL) {
    return (Tag[0] != '\0') && SystemHas (SystemPath ("%s", Tag));
  }

  if (blkid_get_cache (&Devices, "/dev/null") != 0) {
    return FALSE;
  }

  Found = blkid_get_devname (Devices, Tag, NULL);
  blkid_put_cache (Devices);
  free (Found);
  return Found != NULL;
}

/** Tells whether a tag is inside a volume that could not start. **/
STATIC BOOLEAN
IsInside (IN CONST CHAR8 *Tag)
{
  glob_t Records = SystemList (StatePath (StateBlocked, "*"));
  BOOLEAN Inside = FALSE;

  for (UINTN Index = 0; Index < Records.gl_pathc; Index++) {
    CHAR8 *Lines = SystemReadText (StatePath (StateBlocked, PathPart (Records.gl_pathv[Index], 0).Text));

    FOR_EACH_WORD (Line, Lines, "\n") {
      Inside = Inside || (strcmp (Line, Tag) == 0);
    }

    free (Lines);
  }

  globfree (&Records);
  return Inside;
}

STATIC BOOLEAN
IsBlocked (IN CONST CHAR8 *Tag)
{
  return IsInside (Tag) && !Exists (Tag);
}

/** Finds the root on the kernel's command line, and tells whether an encrypted device named there is blocked. **/
STATIC BOOLEAN
ReadCommandLine (OUT WORD *Root)
{
  CHAR8 *Words = SystemReadText (SystemPath ("/proc/cmdline"));
  BOOLEAN Blocked = FALSE;
  CONST CHAR8 *Value;

  Root->Text[0] = '\0';
  FOR_EACH_WORD (Word, Words, SPACES) {
    if (After (Word, "root=") != NULL) {
      *Root = AsTag (After (Word, "root="));
    } else if (After (Word, "rd.luks.uuid=") != NULL) {
      Value = After (Word, "rd.luks.uuid=");
      Blocked = Blocked ||
                IsBlocked (MakeTag ("UUID=", (After (Value, "luks-") != NULL) ? After (Value, "luks-") : Value).Text);
    } else if ((After (Word, "cryptopts=") != NULL) && (strstr (Word, "source=") != NULL)) {
      Blocked = Blocked || IsBlocked (AsTag (After (strstr (Word, "source="), "source=")).Text);
    }
  }

  free (Words);
  return Blocked;
}

/** Debian's initramfs lists there what must be unlocked for the root. **/
STATIC BOOLEAN
CrypttabIsBlocked (VOID)
{
  CHAR8 *Lines = SystemReadText (SystemPath ("/cryptroot/crypttab"));
  BOOLEAN Blocked = FALSE;
  WORD Source;

  FOR_EACH_WORD (Line, Lines, "\n") {
    Blocked = Blocked || ((sscanf (Line, "%*s %255s", Source.Text) == 1) && IsBlocked (AsTag (Source.Text).Text));
  }

  free (Lines);
  return Blocked;
}

/** What lay under the root when the initramfs was built counts only if this is that root, or may be. **/
STATIC BOOLEAN
AnyLowerLayer (IN CONST CHAR8 *Root, IN BOOLEAN (*Test) (CONST CHAR8 *Tag))
{
  CHAR8 *Tags = SystemReadText (SystemPath ("/etc/tiercache/root-ids"));
  BOOLEAN SameRoot = (After (Root, "/dev/") != NULL) && (strchr (After (Root, "/dev/"), '/') != NULL);
  BOOLEAN Any = FALSE;

  FOR_EACH_WORD (Tag, Tags, SPACES) {
    SameRoot = SameRoot || (strcmp (Tag, Root) == 0);
    Any = Any || Test (Tag);
  }

  free (Tags);
  return SameRoot && Any;
}

BOOLEAN
RootIsBlocked (VOID)
{
  glob_t Records = SystemList (StatePath (StateBlocked, "*"));
  BOOLEAN AnyBlocked = Records.gl_pathc > 0;
  BOOLEAN Encrypted;
  WORD Root;

  globfree (&Records);
  if (!AnyBlocked) {
    return FALSE;
  }

  Encrypted = ReadCommandLine (&Root) || CrypttabIsBlocked ();
  return !Exists (Root.Text) && ((After (Root.Text, "/dev/bcache") != NULL) || Encrypted || IsBlocked (Root.Text) ||
                                 AnyLowerLayer (Root.Text, IsBlocked));
}

BOOLEAN
RootIsElsewhere (VOID)
{
  WORD Root;

  if (ReadCommandLine (&Root) || CrypttabIsBlocked () || IsInside (Root.Text) || AnyLowerLayer (Root.Text, IsInside)) {
    return FALSE;
  }

  return Exists (Root.Text) || AnyLowerLayer (Root.Text, Exists);
}
