/** @file
  The subcommands that look after running volumes.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Runtime/Guard.h"
#include "Runtime/Mode.h"
#include "Runtime/Stop.h"
#include "Runtime/Writeback.h"
#include "System/State.h"

#include <stdio.h>
#include <string.h>

int
GuardCommand (int Count, char **Arguments)
{
  int Lock;

  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  Lock = StateLock ();
  GuardAll ();
  StateUnlock (Lock);
  return 0;
}

STATIC BOOLEAN
Rotates (IN CONST CHAR8 *Name)
{
  return SystemHolds (SystemPath (BLOCK_FOLDER "%s/queue/rotational", DiskOf (Name).Text), "1");
}

/** Virtual drives and USB bridges claim to rotate whatever they are, so the fast drive has to deny it. **/
STATIC BOOLEAN
OnHardDrive (IN CONST LIVE_BACKING *Live)
{
  return Rotates (Live->Name.Text) && !Rotates (Live->Cache.Text);
}

/** Waiting for the lock keeps udev from announcing a volume, and so anyone from mounting it, until its start is done. **/
int
PropertiesCommand (int Count, char **Arguments)
{
  LIVE_BACKING Live;
  int Lock;

  if (Count != 2) {
    return ShowUsage ();
  }

  Lock = StateLock ();
  if (LiveBackingRead (DeviceName (Arguments[1]).Text, &Live)) {
    printf ("TIERCACHE_UUID=%s\n", Live.Uuid.Text);
    printf ("TIERCACHE_WRITEBACK=%d\n", LiveWritesBack (&Live) || StateHas (StateWriteback, Live.Name.Text));
    printf ("TIERCACHE_HARD_DRIVE=%d\n", OnHardDrive (&Live));
  }

  StateUnlock (Lock);
  return 0;
}

int
SleepCommand (int Count, char **Arguments)
{
  BOOLEAN Ok = TRUE;
  int Lock;

  if ((Count != 2) || ((strcmp (Arguments[1], "pre") != 0) && (strcmp (Arguments[1], "post") != 0))) {
    return ShowUsage ();
  }

  Lock = StateLock ();
  if (strcmp (Arguments[1], "pre") == 0) {
    Ok = WritebackPause ();
  } else {
    GuardAll ();
    WritebackResume ();
  }

  StateUnlock (Lock);
  return Ok ? 0 : ShowRefusal (EXIT_REFUSED);
}

/** It says nothing of a volume in use, because the root always is until the last step of a shutdown. **/
int
StopCommand (int Count, char **Arguments)
{
  BOOLEAN Stopped;
  int Lock;

  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  Lock = StateLock ();
  Stopped = StopAll ();
  StateUnlock (Lock);
  return Stopped ? 0 : EXIT_REFUSED;
}

int
SetModeCommand (int Count, char **Arguments)
{
  BCACHE_MODE Mode = BcacheModeWritethrough;
  LIVE_BACKING Live;
  WORD Volume;

  while ((Count == 3) && (Mode < BcacheModeNone) && (strcmp (Arguments[2], BcacheModeName (Mode)) != 0)) {
    Mode++;
  }

  if ((Count != 3) || (Mode == BcacheModeNone)) {
    return ShowUsage ();
  }

  Volume = DeviceName (Arguments[1]);
  if (!ModeReadRunning (Volume.Text, &Live) || (StateLockJob (Live.Name.Text) < 0) || !ModeChange (Volume.Text, Mode)) {
    return ShowRefusal (EXIT_REFUSED);
  }

  printf ("/dev/%s is in %s mode.\n", Volume.Text, BcacheModeName (Mode));
  if (Mode == BcacheModeWriteback) {
    printf (
      "Both drives' own write caches are off. From now on the volume needs both drives.\n"
      "One risk remains. While over %llu%% of the cache is waiting to be written back, Linux sends some writes\n"
      "straight to the slow drive. A power cut during such a write can take the sectors that it overwrites\n"
      "back to a version older than the flushed one. The other modes do not have this risk.\n",
      ModeDirtyLimit (Volume.Text));
  }

  return 0;
}

int
CheckRemovalCommand (int Count, char **Arguments)
{
  (VOID) Arguments;
  if (Count != 1) {
    return ShowUsage ();
  }

  return ModeCheckNoWriteback () ? 0 : ShowRefusal (EXIT_REFUSED);
}
