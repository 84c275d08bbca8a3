/** @file
  Why a volume from the firmware's table is not running.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Problem.h"
#include "Common/Gpt.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define PROBLEM STATE_FOLDER "problems/%s"
#define BLOCKED STATE_FOLDER "blocked/%s"

STATIC CHAR8 mProblem[1024];

/** The backing alone may be out of date, but a file system's UUID and its partition's hardly ever change. **/
STATIC VOID
ListPartitions (IN CONST BCACHE_MEMBER *Backing, IN PATH Path)
{
  STATIC GPT Table;
  WINDOW Window;
  PATH Device = SystemPath ("%s", Backing->Device->Name);
  CONST GPT_ENTRY *Entry;
  CHAR8 Guid[GUID_TEXT_SIZE];
  FILE *File;

  SystemRecord (Path, "");
  File = fopen (Path.Text, "we");
  if (File == NULL) {
    return;
  }

  fprintf (File, "- %s %llu %llu\n", Device.Text, Backing->DataOffset, Backing->VolumeSize);
  WindowOpen (&Window, Backing->Device, Backing->DataOffset, Backing->VolumeSize)->BlockSize = Backing->BlockSize;
  if (GptRead (&Window.Device, &Table) == GptOk) {
    for (UINT32 Index = 0; Index < Table.Header.EntryCount; Index++) {
      Entry = GptEntry (&Table, Index);
      if (Entry != NULL) {
        GptGuidText (Entry->Guid, Guid);
        fprintf (
          File,
          "PARTUUID=%s %s %llu %llu\n",
          Guid,
          Device.Text,
          Backing->DataOffset + Entry->FirstLba * Table.BlockSize,
          (Entry->LastLba - Entry->FirstLba + 1) * Table.BlockSize);
      }
    }
  }

  fclose (File);
}

VOID
ProblemRecord (IN CONST HAND_OFF_VOLUME *Entry, IN CONST BCACHE_MEMBER *Backing OPTIONAL, IN CONST CHAR8 *Format, ...)
{
  WORD Uuid = UuidText (Entry->Backing.DeviceUuid);
  WORD Tag;
  va_list Arguments;

  va_start (Arguments, Format);
  vsnprintf (mProblem, sizeof (mProblem), Format, Arguments);
  va_end (Arguments);

  SystemRecord (SystemPath (PROBLEM, Uuid.Text), mProblem);
  if ((Backing != NULL) && (Backing->Status == BcacheOk)) {
    ListPartitions (Backing, SystemPath (BLOCKED, Uuid.Text));
  } else if ((Entry->Backing.Serial[0] != '\0') && ((Entry->Backing.Flags & HAND_OFF_MEMBER_PARTITION) == 0)) {
    snprintf (Tag.Text, sizeof (Tag.Text), "SERIAL=%s", Entry->Backing.Serial);
    SystemRecord (SystemPath (BLOCKED, Uuid.Text), Tag.Text);
  }
}

VOID
ProblemClear (IN CONST HAND_OFF_VOLUME *Entry)
{
  WORD Uuid = UuidText (Entry->Backing.DeviceUuid);

  unlink (SystemPath (PROBLEM, Uuid.Text).Text);
  unlink (SystemPath (BLOCKED, Uuid.Text).Text);
}

VOID
ProblemShow (VOID)
{
  if (mProblem[0] != '\0') {
    printf ("TierCache: %s\n", mProblem);
    mProblem[0] = '\0';
  }
}
