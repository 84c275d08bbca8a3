/** @file
  Plans a GPT with an ESP for the driver, and the rest of the drive for the cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Carve.h"
#include "Common/Refusal.h"
#include "Common/Contents.h"
#include "Convert/Members.h"

#include <stdlib.h>

#define ALIGNMENT ((UINT64)SIZE_1MB)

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
    return REFUSE ("%s is too small. Use a drive of at least %llu MiB.", Drive->Name, Needed / SIZE_1MB);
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

  return Carving->Blank || Carving->Wipe || MembersRefuseData (Drive);
}

STATIC VOID
RandomGuid (IN BCACHE_HOST *Host, OUT UINT8 *Guid)
{
  Host->Random (Host, Guid);
  Guid[7] = (Guid[7] & 0x0F) | 0x40;
  Guid[8] = (Guid[8] & 0x3F) | 0x80;
}

STATIC VOID
MakeTable (IN CONST CARVING *Carving, OUT GPT *Table)
{
  UINT8 Guid[GUID_SIZE];

  RandomGuid (Carving->Host, Guid);
  GptCreate (Table, Carving->Drive, Guid);
  RandomGuid (Carving->Host, Guid);
  GptSetEntry (
    Table,
    0,
    GPT_TYPE_ESP,
    Guid,
    Carving->EspOnly ? RESCUE_PARTITION_NAME : DRIVER_PARTITION_NAME,
    ALIGNMENT,
    Carving->EspEnd);
  if (!Carving->EspOnly) {
    RandomGuid (Carving->Host, Guid);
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

BOOLEAN
CarvePlan (IN OUT CARVING *Carving)
{
  BCACHE_DEVICE *Drive = Carving->Drive;
  PLAN *Plan = &Carving->Plan;
  UINT8 *Files;
  BOOLEAN Ok;

  if (!Check (Carving)) {
    return FALSE;
  }

  if (!Carving->Blank || !Carving->EspOnly) {
    ContentsStepErase (Plan, Drive, Carving->Blank);
    PlanErase (Plan, Drive, 0);
  }

  Files = AllocateOrExit (Carving->Esp->Size);
  Ok = ReadOrRefuse (Carving->Esp, 0, Carving->Esp->Size, Files);
  PlanStep (Plan, "Write an EFI system partition of %llu MiB to %s.", Carving->Esp->Size / SIZE_1MB, Drive->Name);
  PlanWrite (Plan, Drive, ALIGNMENT, Carving->Esp->Size, Files);
  PlanTable (Carving, Plan);
  free (Files);
  return Ok;
}
