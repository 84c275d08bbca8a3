/** @file
  The subcommand partitions, which prints the GPT of a plain disk, or the one at the start of a volume, as JSON.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Common/Json.h"
#include "Common/Refusal.h"
#include "System/Target.h"

STATIC VOID
PrintGuid (IN CONST CHAR8 *Key, IN CONST UINT8 *Guid)
{
  CHAR8 Text[GUID_TEXT_SIZE];

  GptGuidText (Guid, Text);
  JsonString (Key, Text);
}

/** Offsets count from the start of the device. **/
STATIC VOID
PrintTable (IN CONST GPT *Table, IN UINT64 Origin)
{
  JsonOpen (NULL, '{');
  PrintGuid ("guid", Table->Header.DiskGuid);
  JsonNumber ("block_size", Table->BlockSize);
  JsonOpen ("partitions", '[');
  for (UINT32 Index = 0; Index < Table->Header.EntryCount; Index++) {
    CONST GPT_ENTRY *Entry = GptEntry (Table, Index);
    CHAR8 Name[GPT_NAME_LENGTH + 1];

    if (Entry != NULL) {
      GptName (Entry, Name);
      JsonOpen (NULL, '{');
      JsonNumber ("number", Index + 1);
      JsonString ("name", Name);
      PrintGuid ("type", Entry->Type);
      PrintGuid ("guid", Entry->Guid);
      JsonNumber ("offset", Origin + Entry->FirstLba * Table->BlockSize);
      JsonNumber ("size", (Entry->LastLba + 1 - Entry->FirstLba) * Table->BlockSize);
      JsonClose ('}');
    }
  }

  JsonClose (']');
  JsonClose ('}');
}

int
PartitionsCommand (int Count, char **Arguments)
{
  STATIC TARGET Disk;
  STATIC GPT Table;
  BCACHE_MEMBER Member;
  WINDOW Window;
  UINT64 Origin = 0;
  BOOLEAN Ok;

  if (Count != 2) {
    return ShowUsage ();
  }

  Ok = TargetFind (&Disk, Arguments[1]) && TargetOpen (&Disk, TargetToLook);
  if (Ok && (BcacheProbe (Disk.Device, &Member) == BcacheOk) && (Member.Role == BcacheRoleBacking)) {
    Origin = Member.DataOffset;
  }

  Ok = Ok &&
       GptRequire (GptRead (WindowOpen (&Window, Disk.Device, Origin, Disk.Device->Size - Origin), &Table), Disk.Path);
  TargetClose (&Disk);
  if (!Ok) {
    return ShowRefusal (EXIT_REFUSED);
  }

  PrintTable (&Table, Origin);
  return 0;
}
