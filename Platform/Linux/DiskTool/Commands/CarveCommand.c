/** @file
  The subcommand carve: a GPT with an ESP for the driver, and the rest of the drive for the cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Convert/Contents.h"
#include "Common/Host.h"
#include "Convert/Members.h"
#include "Common/Refusal.h"
#include "System/Users.h"

#include <getopt.h>
#include <stdlib.h>

#define ALIGNMENT ((UINT64)SIZE_1MB)

typedef struct {
  BCACHE_DEVICE *Drive;
  BCACHE_DEVICE *Esp;
  int EspOnly;
  int Wipe;
  int DryRun;
  BOOLEAN Blank;
  UINT64 EspEnd;
  UINT64 CacheStart;
  UINT64 CacheEnd;
} CARVING;

STATIC BOOLEAN
Check (IN OUT CARVING *Carving)
{
  BCACHE_DEVICE *Drive = Carving->Drive;
  BCACHE_MEMBER Member;
  UINT64 Needed;

  Carving->EspEnd = ALIGNMENT + Carving->Esp->Size;
  Carving->CacheStart = ALIGN_VALUE (Carving->EspEnd, ALIGNMENT);
  Carving->CacheEnd = (Drive->Size / ALIGNMENT - 1) * ALIGNMENT;
  Needed = Carving->CacheStart + (Carving->EspOnly ? 0 : MIN_CACHE_SIZE) + ALIGNMENT;
  if (
    (Drive->BlockSize > MAX_BLOCK_SIZE) || (Carving->Esp->Size == 0) || (Carving->Esp->Size % Drive->BlockSize != 0)) {
    return REFUSE ("%s does not fit the %u-byte sectors of %s.", Carving->Esp->Name, Drive->BlockSize, Drive->Name);
  }

  if (Drive->Size < Needed) {
    return REFUSE ("%s is too small. Use a device of at least %llu MiB.", Drive->Name, Needed / SIZE_1MB);
  }

  if (!ContentsCheckNotRst (Drive) || !ContentsCheckNoDriver (Drive) || !ContentsAreBlank (Drive, &Carving->Blank)) {
    return FALSE;
  }

  if (BcacheProbe (Drive, &Member) != BcacheNotBcache) {
    return REFUSE (
      "%s is part of a cached volume. Run `tiercache disable` first. If that volume is gone for good, erase the "
      "signature with `wipefs --all`.",
      Drive->Name);
  }

  return Carving->Blank || Carving->Wipe ||
         REFUSE ("%s holds data. Check that it is the drive you meant; --wipe-cache erases it.", Drive->Name);
}

STATIC VOID
RandomGuid (OUT UINT8 *Guid)
{
  gHost.Random (&gHost, Guid);
  Guid[7] = (Guid[7] & 0x0F) | 0x40;
  Guid[8] = (Guid[8] & 0x3F) | 0x80;
}

STATIC VOID
MakeTable (IN CONST CARVING *Carving, OUT GPT *Table)
{
  UINT8 Guid[GUID_SIZE];

  RandomGuid (Guid);
  GptCreate (Table, Carving->Drive, Guid);
  RandomGuid (Guid);
  GptSetEntry (
    Table,
    0,
    GPT_TYPE_ESP,
    Guid,
    Carving->EspOnly ? RESCUE_PARTITION_NAME : DRIVER_PARTITION_NAME,
    ALIGNMENT,
    Carving->EspEnd);
  if (!Carving->EspOnly) {
    RandomGuid (Guid);
    GptSetEntry (Table, 1, GPT_TYPE_CACHE, Guid, CACHE_PARTITION_NAME, Carving->CacheStart, Carving->CacheEnd);
  }
}

/** The array's first block, which names the partitions and so protects the drive from then on, goes last. **/
STATIC VOID
PlanTable (IN CONST CARVING *Carving, IN OUT PLAN *Plan)
{
  BCACHE_DEVICE *Drive = Carving->Drive;
  UINTN Block = Drive->BlockSize;
  GPT Table;
  UINT8 *Bytes;

  MakeTable (Carving, &Table);
  Bytes = GptLayOutPrimary (&Table);
  PlanStep (
    Plan,
    "Write a partition table to %s%s.",
    Drive->Name,
    Carving->EspOnly ? "" : ", with the rest as the cache partition");
  GptPlanBackup (Plan, Drive, &Table);
  PlanWrite (Plan, Drive, 0, 2 * Block, Bytes);
  PlanBarrier (Plan);
  PlanWrite (Plan, Drive, 2 * Block, Block, Bytes + 2 * Block);
  free (Bytes);
}

STATIC BOOLEAN
Carve (IN OUT CARVING *Carving)
{
  BCACHE_DEVICE *Drive = Carving->Drive;
  UINT8 *Files = AllocateOrExit (Carving->Esp->Size);
  BOOLEAN Ok = ReadOrRefuse (Carving->Esp, 0, Carving->Esp->Size, Files);
  PLAN Plan = { NULL, NULL, 0 };
  WINDOW Cache;

  if (!Carving->Blank) {
    PlanStep (&Plan, "Erase %s. Everything on it is lost.", Drive->Name);
    ContentsPlanBlank (&Plan, Drive, 0);
  }

  PlanStep (&Plan, "Write an EFI system partition of %llu MiB to %s.", Carving->Esp->Size / SIZE_1MB, Drive->Name);
  PlanWrite (&Plan, Drive, ALIGNMENT, Carving->Esp->Size, Files);
  if (!Carving->EspOnly) {
    ContentsPlanBlank (
      &Plan, WindowOpen (&Cache, Drive, Carving->CacheStart, Carving->CacheEnd - Carving->CacheStart), 0);
  }

  PlanTable (Carving, &Plan);
  if (Ok && Carving->DryRun) {
    PlanPrint (&Plan, stdout);
  } else if (Ok) {
    Ok = PlanRun (&Plan, stdout);
  }

  PlanFree (&Plan);
  free (Files);
  return Ok;
}

STATIC BOOLEAN
OpenAndCarve (IN OUT CARVING *Carving, IN CONST CHAR8 *DrivePath, IN CONST CHAR8 *EspPath)
{
  STATIC TARGET Drive;
  STATIC TARGET Esp;
  BOOLEAN Ok;

  if (!TargetFind (&Drive, DrivePath) || !TargetFind (&Esp, EspPath)) {
    return FALSE;
  }

  if (Drive.Partition != 0) {
    return REFUSE ("%s is a partition. Name the whole drive.", DrivePath);
  }

  Ok = TargetCheckSurroundings (&Drive) && UsersCheckIdle (&Drive) && TargetOpen (&Esp, TargetToLook) &&
       TargetOpen (&Drive, (Carving->DryRun || UsersIncludeBcache (&Drive)) ? TargetToLook : TargetToWrite);
  Carving->Drive = Drive.Device;
  Carving->Esp = Esp.Device;
  Ok = Ok && Check (Carving) && Carve (Carving);
  if (Ok && !Carving->DryRun) {
    TargetCloseChanged (&Drive);
  }

  TargetClose (&Drive);
  TargetClose (&Esp);
  return Ok;
}

int
CarveCommand (int Count, char **Arguments)
{
  CARVING Carving = { .Drive = NULL };
  CONST CHAR8 *Drive = NULL;
  CONST CHAR8 *Esp = NULL;
  int Option;

  CONST struct option Options[] = {
    { "device", required_argument, NULL, 'd' },          { "esp", required_argument, NULL, 'e' },
    { "esp-only", no_argument, &Carving.EspOnly, TRUE }, { "wipe", no_argument, &Carving.Wipe, TRUE },
    { "dry-run", no_argument, &Carving.DryRun, TRUE },   { NULL, 0, NULL, 0 },
  };

  while ((Option = getopt_long (Count, Arguments, "", Options, NULL)) != -1) {
    if (Option == 'd') {
      Drive = optarg;
    } else if (Option == 'e') {
      Esp = optarg;
    } else if (Option != 0) {
      return ShowUsage ();
    }
  }

  if ((optind != Count) || (Drive == NULL) || (Esp == NULL)) {
    return ShowUsage ();
  }

  if (!OpenAndCarve (&Carving, Drive, Esp)) {
    Complain ("%s", RefusalText ());
    return EXIT_REFUSED;
  }

  return 0;
}
