/** @file
  Detaches and attaches the cache of a volume that stays in use.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/LiveJob.h"
#include "Boot/Start.h"
#include "Common/LibraryServices.h"
#include "Common/Owners.h"
#include "Common/Progress.h"
#include "Convert/Attach.h"
#include "Convert/Members.h"
#include "Convert/Planner.h"
#include "Runtime/Detach.h"
#include "Runtime/Guard.h"
#include "Runtime/Kernel.h"
#include "Runtime/Mode.h"
#include "Runtime/Unreadable.h"
#include "System/Alerts.h"
#include "System/Holders.h"
#include "System/Kept.h"
#include "System/State.h"
#include "System/Users.h"
#include "System/Visible.h"

#include <stdlib.h>
#include <string.h>

#define CLAIM_MILLISECONDS 30000

typedef struct {
  SESSION *Session;
  LIVE_BACKING Live;
  BOOLEAN Serves;   ///< The session's cache is the one that is attached.
  BOOLEAN Detached; ///< By this job.
  BOOLEAN Claimed;
  FILE_DEVICE Claim; ///< Keeps Linux and other programs from the cache while it is erased.
  JOB Job;
} WORK;

STATIC BOOLEAN
WriteBack (IN VOID *Context)
{
  WORK *Work = Context;
  CONST CHAR8 *Name = Work->Live.Name.Text;

  // An orderly change waits for a clean moment, which a failing drive may never give.
  if ((CacheErrors (Name) == 0) && ModeChange (Name, BcacheModeWritethrough)) {
    return TRUE;
  }

  return (CacheErrors (Name) != 0) &&
         UnreadableWriteBackRest (&Work->Live, (Work->Session->Flags & JOB_DISCARD_DIRTY) != 0);
}

STATIC BOOLEAN
Detach (IN VOID *Context)
{
  WORK *Work = Context;
  WORD Name = Work->Live.Name;
  int Lock = StateLock ();

  // It ends the panic on errors, which a failing cache would otherwise raise as it goes.
  GuardAll ();
  Work->Detached = ModeReadRunning (Name.Text, &Work->Live) &&
                   (!LiveIsLinked (Name.Text) || !LiveWritesBack (&Work->Live) ||
                    REFUSE ("/dev/%s has gone back to writeback mode.", Work->Live.Volume.Text)) &&
                   DetachCache (&Work->Live);
  GuardAll ();
  StateUnlock (Lock);
  if (Work->Detached) {
    GuardNoteParting (&Work->Live, !Work->Session->Unattended);
  }

  return Work->Detached;
}

/** Who else needs a cache can be told for certain only once Linux has let go of it. **/
STATIC BOOLEAN
CheckStillErasable (IN WORK *Work)
{
  CONST BCACHE_MEMBER *Planned = &Work->Job.CacheMember;
  CONST BCACHE_MEMBER *Backing = &Work->Job.BackingMember;
  BOOLEAN Agreed = ((Work->Session->Flags & JOB_WIPE_CACHE) != 0) && !Work->Session->Unattended;
  CACHE_OWNERS Owners = OwnersOnlyThese;
  BCACHE_MEMBER Now;

  if (BcacheIsMember (BcacheProbe (&Work->Claim.Device, &Now))) {
    if (!BcacheIsMember (Planned->Status) || (memcmp (Now.DeviceUuid, Planned->DeviceUuid, BCACHE_UUID_SIZE) != 0)) {
      return REFUSE ("%s has changed since the plan was made.", Work->Claim.Name);
    }

    Owners = OwnersOfCache (&gLibraryServices, &Now, &Backing, 1);
  }

  return (Owners == OwnersOnlyThese) || ((Owners == OwnersUnsure) && Agreed) ||
         REFUSE ("%s was not erased: it is damaged, or may serve another volume.", Work->Claim.Name);
}

STATIC BOOLEAN
Claim (IN VOID *Context)
{
  WORK *Work = Context;
  TARGET *Cache = Work->Session->Cache;
  INT64 Deadline = SystemMilliseconds () + CLAIM_MILLISECONDS;
  int Lock = StateLock ();

  // Stopping a cache would stop its volumes too.
  BOOLEAN Ok = UsersCheckCacheUnshared (Cache, &Work->Session->Backing) &&
               ((strcmp (UsersFindCache (&Work->Session->Backing).Text, Cache->Name.Text) != 0) ||
                REFUSE ("%s has been attached again.", Cache->Path));

  if (Ok && KernelHolds (Cache->Name.Text)) {
    (VOID) KernelStopCache (Cache->Name.Text);
  }

  while (Ok && !FileDeviceOpen (&Work->Claim, Cache->Path, FILE_DEVICE_DIRECT)) {
    Ok = SystemPause (Deadline);
  }

  StateUnlock (Lock);
  Work->Claimed = Ok && CheckStillErasable (Work);
  return Work->Claimed;
}

STATIC BOOLEAN
Attach (IN VOID *Context)
{
  WORK *Work = Context;
  JOB *Job = &Work->Job;
  CONST CHAR8 *Name = Work->Live.Name.Text;
  BCACHE_MEMBER Backing = Job->BackingMember;
  FILE_DEVICE Files[2];
  BCACHE_MEMBER Cache;
  int Lock = StateLock ();
  BOOLEAN Ok;

  // A backing that was detached by hand keeps its mode.
  if (Work->Live.Mode == BcacheModeWriteback) {
    SettingWrite (Name, "cache_mode", BcacheModeName (BcacheModeWritethrough));
  }

  // Members go by their kernel names from here on.
  FileDeviceClose (&Work->Claim);
  Backing.Device = &Files[0].Device;
  Ok = OpenByName (&Files[0], Name, FILE_DEVICE_SHARED);
  Ok = OpenByName (&Files[1], Work->Session->Cache->Name.Text, FILE_DEVICE_SHARED) && Ok &&
       ((BcacheProbe (&Files[1].Device, &Cache) == BcacheOk) || REFUSE ("%s cannot be read.", Job->Cache->Name)) &&
       StartWithNewCache (&Cache, &Backing);
  FileDeviceClose (&Files[0]);
  FileDeviceClose (&Files[1]);
  StateUnlock (Lock);
  return Ok && ModeChange (Name, BcacheModeWritethrough);
}

STATIC VOID
PlanOnSuperblock (IN OUT WORK *Work, IN PLAN_ACTION Action)
{
  PlanCall (&Work->Job.Plan, Action, Work, BCACHE_SUPERBLOCK_OFFSET, BCACHE_SUPERBLOCK_OFFSET + SIZE_4KB);
}

/** Returns FALSE if the volume is detached already, in the kernel and on disk. **/
STATIC BOOLEAN
PlanParting (IN OUT WORK *Work)
{
  JOB *Job = &Work->Job;
  BOOLEAN Linked = LiveIsLinked (Work->Live.Name.Text);

  if (!Linked && (Job->BackingMember.State == BcacheStateNone)) {
    return FALSE;
  }

  if (Linked && LiveWritesBack (&Work->Live)) {
    PlanStep (
      &Job->Plan,
      "Write everything that only the cache holds back to %s%s.",
      Job->Backing->Name,
      ((Job->Flags & JOB_DISCARD_DIRTY) != 0) ? ", and give up what cannot be read" : "");
    PlanCall (&Job->Plan, WriteBack, Work, BCACHE_SUPERBLOCK_OFFSET, Job->Backing->Size);
  }

  PlanStep (&Job->Plan, "Take the cache from /dev/%s, which runs on uncached.", Work->Live.Volume.Text);
  PlanOnSuperblock (Work, Detach);
  return TRUE;
}

/** Returns CacheForeign for a drive that cannot be examined, or that Linux runs for another volume. **/
STATIC CACHE_USE
FindUse (IN OUT WORK *Work)
{
  JOB *Job = &Work->Job;
  CACHE_USE Use;

  if (
    !JobProbe (Job->Cache, &Job->CacheMember) ||
    !UsersCheckCacheUnshared (Work->Session->Cache, &Work->Session->Backing) || !CacheUseFind (Job, &Use)) {
    return CacheForeign;
  }

  // A cache that Linux is writing cannot be verified. Claim() looks again.
  return ((Use == CacheUnsure) && Work->Serves) ? CacheOurs : Use;
}

/** Nothing about the old cache is a reason to refuse: the volume must be able to get free of it. **/
STATIC VOID
PlanDetach (IN OUT WORK *Work)
{
  JOB *Job = &Work->Job;
  CACHE_USE Use = (Job->Cache != NULL) ? FindUse (Work) : CacheBlank;

  if (!PlanParting (Work)) {
    PlanNote (&Job->Plan, "/dev/%s has no cache.", Work->Live.Volume.Text);
  }

  if ((Use == CacheOurs) || (Use == CacheUnused) || (Use == CacheHalfErased)) {
    PlanCall (&Job->Plan, Claim, Work, 0, 0);
    MembersPlanErase (Job, Use);
    MembersPlanUnmark (Job);
  } else if (Use != CacheBlank) {
    PlanNote (
      &Job->Plan,
      "%s is not erased, and may keep copies of your data: it cannot be read, or is not this volume's alone.",
      Job->Cache->Name);
  } else if (SystemHas (KeptPath (KEPT_UNERASED, KeptName (Work->Live.Uuid.Text).Text))) {
    PlanNote (&Job->Plan, "Its former cache may keep copies of your data. To erase that, name its drive with --cache.");
  }
}

STATIC BOOLEAN
PlanNewCache (IN OUT WORK *Work)
{
  JOB *Job = &Work->Job;
  TARGET *Cache = Work->Session->Cache;
  BCACHE_DISK_SUPERBLOCK Superblock;
  CACHE_USE Use;

  if (!JobProbe (Job->Cache, &Job->CacheMember)) {
    return FALSE;
  }

  if (Work->Serves && ((Job->Flags & JOB_WIPE_CACHE) == 0)) {
    AttachNoteComplete (Job);
    return TRUE;
  }

  if (GptHasAnyTable (Job->Backing)) {
    return REFUSE (
      "%s still has a plain disk's partition table, from a job that was cut off. Run the command again while the "
      "volume is not in use: unmount it, or start from the rescue stick.",
      Job->Backing->Name);
  }

  if (
    !UsersCheckIdle (Cache) || !UsersCheckCacheUnshared (Cache, &Work->Session->Backing) ||
    !MembersCheckNewCache (Job, Job->BackingMember.BlockSize, &Use) ||
    !ReadOrRefuse (Job->Backing, BCACHE_SUPERBLOCK_OFFSET, sizeof (Superblock), &Superblock)) {
    return FALSE;
  }

  (VOID) PlanParting (Work);

  // The backing keeps its own UUID while it runs. A new one for the set is what shuts out every earlier cache.
  Job->Host->Random (Job->Host, Superblock.SetUuid);
  PlanCall (&Job->Plan, Claim, Work, 0, 0);
  MembersPlanErase (Job, Use);
  SparePlanWrite (&Job->Plan, Job->Backing, &Superblock);
  MembersPlanFormat (Job, &Superblock);
  PlanStep (&Job->Plan, "Attach it to /dev/%s.", Work->Live.Volume.Text);
  PlanOnSuperblock (Work, Attach);
  return TRUE;
}

STATIC BOOLEAN
OpenShared (IN OUT TARGET *Target, IN BOOLEAN DryRun)
{
  return TargetOpen (Target, DryRun ? TargetToLook : TargetToShare);
}

STATIC BOOLEAN
OpenAndPlan (IN OUT WORK *Work, IN BOOLEAN DryRun)
{
  SESSION *Session = Work->Session;
  JOB *Job = &Work->Job;
  UINT32 Command[] = { Session->Kind, Session->Flags };

  if (!ModeReadRunning (Session->Backing.Name.Text, &Work->Live) || !OpenShared (&Session->Backing, DryRun)) {
    return FALSE;
  }

  if (
    (Session->Cache != NULL) && LiveIsAttached (&Work->Live) &&
    (strcmp (Session->Cache->Name.Text, Work->Live.Cache.Text) != 0)) {
    return REFUSE (
      "/dev/%s is cached by /dev/%s, not by %s. `tiercache detach` takes that cache away.",
      Work->Live.Volume.Text,
      Work->Live.Cache.Text,
      Session->Cache->Path);
  }

  if ((Session->Cache == NULL) && LiveIsAttached (&Work->Live)) {
    Session->Cache = &Session->CacheStorage;
    if (!TargetFind (Session->Cache, SystemPath ("/dev/%s", Work->Live.Cache.Text).Text)) {
      Session->Cache = NULL;
    }
  }

  if ((Session->Cache != NULL) && !OpenShared (Session->Cache, DryRun)) {
    if (Session->Kind != JobDetach) {
      return FALSE;
    }

    Session->Cache = NULL;
  }

  *Job = (JOB){ .Kind = Session->Kind, .Flags = Session->Flags, .Host = &gLibraryServices, .StaysInUse = TRUE };
  Job->Plan.Backing = Job->Backing = Session->Backing.Device;
  Job->CacheMember.Status = BcacheNotBcache;
  TargetBindPlan (&Session->Backing, &Job->Plan);
  if (Session->Cache != NULL) {
    Job->Cache = Session->Cache->Device;
    Work->Serves = strcmp (Session->Cache->Name.Text, Work->Live.Cache.Text) == 0;
    TargetBindPlan (Session->Cache, &Job->Plan);
  }

  if (!JobProbe (Job->Backing, &Job->BackingMember)) {
    return FALSE;
  }

  if (!JobHasVolume (Job)) {
    return REFUSE ("The superblock of %s is damaged. Back the volume up while it runs.", Job->Backing->Name);
  }

  if (Session->Kind == JobDetach) {
    PlanDetach (Work);
  } else if (!PlanNewCache (Work)) {
    return FALSE;
  }

  PlanBind (&Job->Plan, Command, sizeof (Command));
  PlanBind (&Job->Plan, Job->CacheMember.DeviceUuid, BCACHE_UUID_SIZE);
  Session->Outline = Job->Plan.Outline;
  return PlanCheckId (&Session->Outline, Session->ShownPlanId);
}

STATIC BOOLEAN
CarryOut (IN OUT WORK *Work)
{
  SESSION *Session = Work->Session;
  CONST CHAR8 *Uuid = Work->Live.Uuid.Text;
  BOOLEAN Done;

  Session->Wrote = Session->Outline.StepCount != 0;
  Done = PlanRun (&Work->Job.Plan, (Session->Log != NULL) ? Session->Log : stdout);
  BreakProgress ();

  if (Done && Work->Claimed) {
    KeptRemove (KEPT_UNERASED, KeptName (Uuid).Text);
    KeptRemove (KEPT_ERASING, KeptName (Uuid).Text);
    AlertClear (Uuid, ALERT_CACHE_KEYS);
  }

  // The owner has dealt with the old cache. The service raises again what still holds.
  if (!Session->Unattended && ((Session->Kind == JobDetach) ? (Done || Work->Detached) : (Done && Session->Wrote))) {
    AlertClear (Uuid, ALERTS_OF_CACHE);
  }

  return Done ||
         (Work->Detached &&
          REFUSE ("/dev/%s now runs uncached, and has all its data. %s", Work->Live.Volume.Text, RefusalText ()));
}

STATIC BOOLEAN
IsInUse (IN WORD Volume)
{
  return KernelIsBusy (Volume.Text) || HoldersAnyProgram (Volume.Text);
}

BOOLEAN
LiveJobApplies (IN CONST SESSION *Session)
{
  PATH Volume;

  // What a lost cache alone held can be given up only while the volume is stopped.
  return (Session->Kind == JobDetach) ||
         ((Session->Kind == JobAttach) && !Session->AtNextBoot && !TargetIsImage (Session->Cache) &&
          ((Session->Flags & (JOB_DISCARD_DIRTY | JOB_TRUST_CACHE)) == 0) &&
          UsersFindVolume (&Session->Backing, &Volume) && IsInUse (PathPart (Volume.Text, 0)));
}

BOOLEAN
LiveJobRun (IN OUT SESSION *Session, IN BOOLEAN DryRun)
{
  WORK *Work;
  PATH Volume;
  BOOLEAN Ok;

  if (!UsersFindVolume (&Session->Backing, &Volume)) {
    return REFUSE (
      "Linux runs no volume on %s. `tiercache disable` turns one that is not running into a plain disk.",
      Session->Backing.Path);
  }

  Work = AllocateOrExit (sizeof (*Work));
  Work->Session = Session;
  Work->Claim.Descriptor = -1;
  Ok = OpenAndPlan (Work, DryRun) && (DryRun || CarryOut (Work));
  JobFree (&Work->Job);
  FileDeviceClose (&Work->Claim);
  TargetClose (&Session->CacheStorage);
  TargetClose (&Session->Backing);
  free (Work);
  return Ok;
}
