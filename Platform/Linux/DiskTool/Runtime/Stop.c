/** @file
  The orderly stop.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Runtime/Stop.h"
#include "Common/Device.h"
#include "Runtime/Guard.h"
#include "Runtime/Kernel.h"
#include "Runtime/Mark.h"
#include "System/Activity.h"
#include "System/State.h"
#include "System/Table.h"
#include "System/Visible.h"

#include <stdlib.h>
#include <string.h>

/// What is known of a backing while its cache is being stopped.
typedef struct {
  BOOLEAN InStep; ///< The cache's journal has every write that the backing has.
  UINT64 Sectors; ///< SectorsChanged() from before the journal was flushed.
} WITNESS;

STATIC BOOLEAN
Serves (IN CONST CHAR8 *Cache, IN CONST LIVE_BACKING *Live)
{
  return strcmp (Live->Cache.Text, Cache) == 0;
}

/** A cache that fails sets this flag, and then leaves sysfs. While it stops, the kernel ignores its errors. **/
STATIC BOOLEAN
IsWorking (IN CONST CHAR8 *Cache)
{
  return SettingIs (Cache, "set/internal/io_disable", "0");
}

/** After a failed request the two drives may differ. An empty start also drops what lies on a bad sector. **/
STATIC BOOLEAN
HadNoErrors (IN CONST CHAR8 *Backing)
{
  return SettingIs (Backing, "io_disable", "0") && (BackingErrors (Backing) == 0) && (CacheErrors (Backing) == 0);
}

STATIC WITNESS
StopVolume (IN CONST LIVE_BACKING *Live)
{
  CONST CHAR8 *Name = Live->Name.Text;
  WITNESS Witness;
  LIVE_BACKING Now;

  // The first flush empties the page cache. Any write after the count would be one that the second may have missed.
  Witness.InStep = KernelFlush (Live->Volume.Text) && GuardIsComplete (Live) && MarkRunning (Live) &&
                   CountersAreOn (Name) &&
                   (strcmp (StateRead (StateAttached, Live->Uuid.Text).Text, ATTACHED_CHECKED) == 0);
  Witness.Sectors = SectorsChanged (Name);
  Witness.InStep = KernelFlush (Live->Volume.Text) && Witness.InStep && LiveBackingRead (Name, &Now) &&
                   Serves (Live->Cache.Text, &Now) && GuardIsComplete (&Now) && HadNoErrors (Name);
  Witness.InStep = KernelStopBacking (Name) && Witness.InStep;
  StateRemove (StateMarked, Name);
  StateRemove (StateWriteback, Name);
  return Witness;
}

STATIC VOID
MarkClean (IN OUT VISIBLE *Visible, IN CONST LIVE_BACKING *Live, IN CONST BCACHE_MEMBER *Cache)
{
  BCACHE_MEMBER *Backing = VisibleAdd (Visible, Live->Name.Text);

  if (
    (Backing != NULL) && (Backing->Status == BcacheOk) && (Backing->State == BcacheStateStale) &&
    (strcmp (UuidText (Backing->DeviceUuid).Text, Live->Uuid.Text) == 0)) {
    (VOID) MarkSet (Backing, BcacheStateClean, Cache->Sequence);
  }
}

STATIC BOOLEAN
StopCache (IN CONST CHAR8 *Name, IN LIVE_BACKINGS List)
{
  WITNESS *Witnesses;
  VISIBLE *Visible;
  CONST BCACHE_MEMBER *Cache = NULL;

  FOR_EACH_BACKING (Live, List) {
    if (Serves (Name, Live) && KernelIsBusy (Live->Volume.Text)) {
      return FALSE;
    }
  }

  Witnesses = AllocateOrExit (List.Count * sizeof (*Witnesses));
  Visible = AllocateOrExit (sizeof (*Visible));
  FOR_EACH_BACKING (Live, List) {
    if (Serves (Name, Live)) {
      Witnesses[Live - List.Items] = StopVolume (Live);
    }
  }

  if (IsWorking (Name) && KernelStopCache (Name) && KernelFlush (Name)) {
    Cache = VisibleAdd (Visible, Name);
  }

  FOR_EACH_BACKING (Live, List) {
    CONST WITNESS *Witness = &Witnesses[Live - List.Items];

    if (
      (Cache != NULL) && (Cache->Status == BcacheOk) && Witness->InStep &&
      (Witness->Sectors == SectorsChanged (Live->Name.Text))) {
      MarkClean (Visible, Live, Cache);
    }
  }

  VisibleClose (Visible);
  free (Visible);
  free (Witnesses);
  return TRUE;
}

BOOLEAN
StopAll (VOID)
{
  LIVE_BACKINGS List = LiveBackingList ();
  BOOLEAN Stopped = TRUE;

  StateWrite (StateFlag, FLAG_STOPPED, "");
  FOR_EACH_BACKING (Live, List) {
    // An earlier volume of the list may have shared the cache.
    if (LiveIsAttached (Live) && LiveIsRunning (Live) && KernelHolds (Live->Name.Text)) {
      Stopped = StopCache (Live->Cache.Text, List) && Stopped;
    }
  }

  free (List.Items);
  return Stopped;
}
