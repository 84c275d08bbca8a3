/** @file
  The kernel's settings that keep flushed data safe in writeback mode.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Writeback.h"
#include "Common/Refusal.h"
#include "Runtime/Kernel.h"
#include "System/State.h"

#include <stdlib.h>
#include <string.h>

/// systemd gives a sleep hook 90 seconds.
#define PAUSE_MILLISECONDS 80000

/// A thread's line in /proc starts with its number, and then has this, the rest of its name, and its state.
#define THREAD_NAME "(bcache_writeba"

VOID
WritebackTune (IN CONST LIVE_BACKING *Live)
{
  CONST CHAR8 *Name = Live->Name.Text;

  // A cutoff of a few bytes reads as 0, so the first time it is written in any case.
  if (!StateHas (StateWriteback, Name)) {
    StateWrite (StateWriteback, Name, "");
    SettingWrite (Name, SETTING_CUTOFF, CUTOFF_NOTHING);
    SettingWrite (Name, "readahead_cache_policy", "all");
  }

  SettingEnsure (Name, SETTING_CUTOFF, CUTOFF_NOTHING);
  SettingEnsure (Name, "cache/congested_read_threshold_us", "0");
  SettingEnsure (Name, "cache/congested_write_threshold_us", "0");
  SettingEnsure (Name, "writeback_percent", "0");

  // A change of mode sets 0 while it waits.
  if (SettingAmount (Name, "writeback_delay") > 1) {
    SettingWrite (Name, "writeback_delay", "1");
  }
}

VOID
WritebackCrawl (IN CONST LIVE_BACKING *Live)
{
  // The rate, in sectors a second, counts only with a percentage.
  SettingWrite (Live->Name.Text, "writeback_rate", "1");
  SettingWrite (Live->Name.Text, "writeback_percent", "10");
}

VOID
WritebackUntune (IN CONST LIVE_BACKING *Live)
{
  if (StateRemove (StateWriteback, Live->Name.Text)) {
    SettingWrite (Live->Name.Text, SETTING_CUTOFF, CUTOFF_USUAL);
    KernelAnnounce (Live->Volume.Text);
  }
}

/** With writeback_percent at 0, a thread that has work is running or waits for I/O. One that has none sleeps. **/
STATIC BOOLEAN
AnyThreadWorks (VOID)
{
  glob_t Threads = SystemList (SystemPath ("/proc/[0-9]*/stat"));
  BOOLEAN Works = FALSE;

  for (UINTN Index = 0; !Works && (Index < Threads.gl_pathc); Index++) {
    WORD Line = SystemRead (SystemPath ("/proc/%s/stat", PathPart (Threads.gl_pathv[Index], 1).Text));
    CONST CHAR8 *Name = strstr (Line.Text, THREAD_NAME);

    Works = (Name != NULL) && ((strstr (Name, ") R 2 ") != NULL) || (strstr (Name, ") D 2 ") != NULL));
  }

  globfree (&Threads);
  return Works;
}

/** A pause takes effect only after the batch under way, which has up to 500 extents. **/
STATIC BOOLEAN
AwaitBatches (VOID)
{
  INT64 Deadline = SystemMilliseconds () + PAUSE_MILLISECONDS;

  while (AnyThreadWorks ()) {
    if (!SystemPause (Deadline)) {
      return REFUSE ("Write-back did not pause. `dmesg` may show a failing drive.");
    }
  }

  return TRUE;
}

BOOLEAN
WritebackPause (VOID)
{
  LIVE_BACKINGS List = LiveBackingList ();

  FOR_EACH_BACKING (Live, List) {
    if (LiveIsAttached (Live) && LiveWritesBack (Live) && SettingIs (Live->Name.Text, "writeback_running", "1")) {
      WritebackTune (Live);
      StateWrite (StatePaused, Live->Name.Text, "");
      SettingWrite (Live->Name.Text, "writeback_running", "0");
    }
  }

  free (List.Items);

  return AwaitBatches ();
}

BOOLEAN
WritebackHalt (IN CONST CHAR8 *Backing)
{
  SettingWrite (Backing, "writeback_running", "0");
  return AwaitBatches ();
}

VOID
WritebackResume (VOID)
{
  LIVE_BACKINGS List = LiveBackingList ();

  FOR_EACH_BACKING (Live, List) {
    if (StateRemove (StatePaused, Live->Name.Text)) {
      SettingWrite (Live->Name.Text, "writeback_running", "1");
    }
  }

  free (List.Items);
}
