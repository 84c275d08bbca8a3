/** @file
  Checks that Linux and firmware will find the volume. Both look for other signatures too, some at the drive's end.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Convert/Findable.h"
#include "Common/Refusal.h"
#include "Common/Signature.h"

typedef struct {
  BCACHE_DEVICE Device;
  CONST JOB *Job;
} RESULT;

STATIC BOOLEAN
ReadResult (BCACHE_DEVICE *This, UINT64 Offset, UINTN Length, VOID *Buffer)
{
  CONST JOB *Job = BASE_CR (This, RESULT, Device)->Job;

  return PlanReadResult (&Job->Plan, Job->Backing, Offset, Length, Buffer);
}

BOOLEAN
FindableCheckPlan (IN JOB *Job)
{
  RESULT Result = { *Job->Backing, Job };
  BCACHE_MEMBER Member;
  SIGNATURE Rival;

  Result.Device.Read = ReadResult;
  if (!SignatureFindRival (&Result.Device, "bcache", &Rival)) {
    return FALSE;
  }

  if ((Rival.Type[0] == '\0') && (BcacheProbe (&Result.Device, &Member) == BcacheOk) && BcacheIsMirrorLeg (&Member)) {
    Rival = (SIGNATURE){ "linux_raid_member" };
  }

  if (Rival.Type[0] == '\0') {
    return TRUE;
  }

  if (Job->Kind == JobCreate) {
    return REFUSE (
      "Linux would not find a volume on %s, because a signature of %s would be left on it. Erase that first, with "
      "`wipefs --all`.",
      Job->Backing->Name,
      Rival.Type);
  }

  return REFUSE (
    "Linux would not find a volume on %s: it would take the whole drive for %s, whose signature is near the drive's "
    "end or start. Copy the data off the partition that holds it, which is usually the last, and erase the signature "
    "with `wipefs --all` on that partition. Make the partition again so that it ends 2 MiB or more before the drive "
    "does. If no partition holds the signature, erase it with `wipefs --all --types %s` on the drive.",
    Job->Backing->Name,
    Rival.Type,
    Rival.Type);
}
