/** @file
  Why a volume from the firmware's table is not running.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Problem.h"
#include "Common/Device.h"
#include "Common/Gpt.h"
#include "System/Settings.h"
#include "System/State.h"
#include "System/Visible.h"

#include <blkid/blkid.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

STATIC VOID
AddTag (IN CONST CHAR8 *Record, IN CONST CHAR8 *Tag, IN CONST CHAR8 *Value)
{
  WORD Line;

  snprintf (Line.Text, sizeof (Line.Text), "%s=%s", Tag, Value);
  StateAppend (StateBlocked, Record, Line.Text);
}

STATIC VOID
AddFileSystemTags (IN CONST CHAR8 *Record, IN CONST BCACHE_MEMBER *Backing, IN UINT64 Offset, IN UINT64 Size)
{
  STATIC CONST CHAR8 *CONST Tags[] = { "UUID", "LABEL" };
  int File = open (SystemPath ("/dev/%s", MemberName (Backing).Text).Text, O_RDONLY | O_CLOEXEC);
  blkid_probe Probe = blkid_new_probe ();
  CONST CHAR8 *Value;

  if (
    (File >= 0) && (Probe != NULL) &&
    (blkid_probe_set_device (Probe, File, (blkid_loff_t)(Backing->DataOffset + Offset), (blkid_loff_t)Size) == 0) &&
    (blkid_do_safeprobe (Probe) == 0)) {
    for (UINTN Index = 0; Index < ARRAY_SIZE (Tags); Index++) {
      if (blkid_probe_lookup_value (Probe, Tags[Index], &Value, NULL) == 0) {
        AddTag (Record, Tags[Index], Value);
      }
    }
  }

  blkid_free_probe (Probe);
  if (File >= 0) {
    close (File);
  }
}

/** The backing alone may be out of date, but a file system's UUID and its partition's hardly ever change. **/
STATIC VOID
AddVolumeTags (IN CONST CHAR8 *Record, IN CONST BCACHE_MEMBER *Backing)
{
  GPT *Table = AllocateOrExit (sizeof (*Table));
  WINDOW Window;
  CHAR8 Guid[GUID_TEXT_SIZE];

  AddFileSystemTags (Record, Backing, 0, Backing->VolumeSize);
  WindowOpen (&Window, Backing->Device, Backing->DataOffset, Backing->VolumeSize)->BlockSize = Backing->BlockSize;
  if (GptRead (&Window.Device, Table) == GptOk) {
    for (UINT32 Index = 0; Index < Table->Header.EntryCount; Index++) {
      CONST GPT_ENTRY *Entry = GptEntry (Table, Index);

      if (Entry != NULL) {
        GptGuidText (Entry->Guid, Guid);
        AddTag (Record, "PARTUUID", Guid);
        AddFileSystemTags (
          Record,
          Backing,
          Entry->FirstLba * Table->BlockSize,
          (Entry->LastLba - Entry->FirstLba + 1) * Table->BlockSize);
      }
    }
  }

  free (Table);
}

VOID
ProblemRecord (IN CONST HAND_OFF_VOLUME *Entry, IN CONST BCACHE_MEMBER *Backing OPTIONAL, IN CONST CHAR8 *Format, ...)
{
  WORD Record = UuidText (Entry->Backing.DeviceUuid);
  CHAR8 Problem[1024];
  va_list Arguments;

  va_start (Arguments, Format);
  vsnprintf (Problem, sizeof (Problem), Format, Arguments);
  va_end (Arguments);

  StateWrite (StateProblem, Record.Text, Problem);
  if ((Backing != NULL) && (Backing->Status == BcacheOk)) {
    StateWrite (StateBlocked, Record.Text, "");
    AddVolumeTags (Record.Text, Backing);
  } else if ((Entry->Backing.Serial[0] != '\0') && ((Entry->Backing.Flags & HAND_OFF_MEMBER_PARTITION) == 0)) {
    StateWrite (StateBlocked, Record.Text, "");
    AddTag (Record.Text, "SERIAL", Entry->Backing.Serial);
  }
}

VOID
ProblemLetBootGoOn (IN CONST HAND_OFF_VOLUME *Entry)
{
  StateRemove (StateBlocked, UuidText (Entry->Backing.DeviceUuid).Text);
}

VOID
ProblemClear (IN CONST HAND_OFF_VOLUME *Entry)
{
  WORD Record = UuidText (Entry->Backing.DeviceUuid);

  StateRemove (StateProblem, Record.Text);
  StateRemove (StateBlocked, Record.Text);
}

VOID
ProblemShowAll (VOID)
{
  glob_t Records = SystemList (StatePath (StateProblem, "*"));

  for (UINTN Index = 0; Index < Records.gl_pathc; Index++) {
    CHAR8 *Problem = SystemReadText (StatePath (StateProblem, PathPart (Records.gl_pathv[Index], 0).Text));

    printf ("TierCache: %s", Problem);
    free (Problem);
  }

  globfree (&Records);
}

VOID
ProblemShowWaiting (VOID)
{
  LIVE_BACKINGS List = LiveBackingList ();

  FOR_EACH_BACKING (Live, List) {
    if (!LiveIsRunning (Live)) {
      printf (
        "TierCache: /dev/%s (state: %s) is waiting for its cache. Unlock or reconnect the drive that has it. Forcing a "
        "dirty volume to run without it corrupts the data.\n",
        Live->Name.Text,
        BcacheStateName (Live->State));
    }
  }

  free (List.Items);
}
