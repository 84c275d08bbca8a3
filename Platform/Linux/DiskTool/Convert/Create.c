/** @file
  Plans a new, empty volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Create.h"
#include "Common/Contents.h"
#include "Common/Refusal.h"
#include "Convert/Members.h"
#include "Convert/Tables.h"

BOOLEAN
PlanCreate (IN OUT JOB *Job)
{
  BCACHE_DISK_SUPERBLOCK Superblock;
  UINT32 BlockSize = MAX (Job->Backing->BlockSize, Job->Cache->BlockSize);
  CACHE_USE Use;
  BOOLEAN Blank;

  if (!ContentsAreBlank (Job->Backing, &Blank)) {
    return FALSE;
  }

  if (!Blank && ((Job->Flags & JOB_WIPE_BACKING) == 0)) {
    if (!JobHasVolume (Job) && !TablesCheckNotBare (Job, GptRead (Job->Backing, &Job->Table))) {
      return FALSE;
    }

    return REFUSE (
      "%s holds data. `tiercache %s` gives it a cache and keeps the data; --wipe-backing erases it.",
      Job->Backing->Name,
      JobHasVolume (Job) ? "attach" : "enable");
  }

  if (!MembersCheckNewCache (Job, BlockSize, &Use)) {
    return FALSE;
  }

  MembersPlanErase (Job, Use);
  if (!Blank) {
    PlanStep (
      &Job->Plan,
      "Zero the first and last %d MiB of %s. Everything on it is lost, but the rest is not overwritten, and recovery "
      "tools can still read it.",
      BLANK_SPAN / SIZE_1MB,
      Job->Backing->Name);
    ContentsPlanBlank (&Job->Plan, Job->Backing);
  }

  PlanStep (
    &Job->Plan,
    "Make %s an empty volume of %llu MiB.",
    Job->Backing->Name,
    (Job->Backing->Size - USUAL_DATA_OFFSET) / SIZE_1MB);
  MembersNewBacking (Job, BlockSize, &Superblock);
  MembersPlanBacking (Job, &Superblock);
  SparePlanWrite (&Job->Plan, Job->Backing, &Superblock);
  MembersPlanFormat (Job, &Superblock);
  return TRUE;
}
