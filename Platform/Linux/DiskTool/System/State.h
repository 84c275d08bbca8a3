/** @file
  What this boot has learnt so far: small records in /run/tiercache, their lock, and notes for the owner.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef SYSTEM_STATE_H_
#define SYSTEM_STATE_H_

#include "System/System.h"

/// Each is a folder. The comments say what names a record in it.
typedef enum {
  StateFlag,          ///< One of the FLAG_* below.
  StateStarted,       ///< A backing's UUID in the firmware's table. Its volume has run, or is left to udev.
  StateRenamed,       ///< A backing's old UUID. Holds the new one.
  StateProblem,       ///< A backing's UUID in the table. Holds why its volume is not running.
  StateBlocked,       ///< The same. Holds a line for each tag, such as UUID=..., of what is inside that volume.
  StateRejected,      ///< A cache's UUID. It is kept from the kernel until the next boot.
  StateOffered,       ///< A set's UUID. Holds the name of its cache, which waits for a backing.
  StateAttached,      ///< A backing's UUID. We have given it its cache. Holds ATTACHED_CHECKED, or nothing.
  StateMarked,        ///< A backing's name. Holds its count of written sectors when its stale mark was last seen.
  StateWriteback,     ///< A backing's name. It has the settings that writeback needs.
  StatePaused,        ///< A backing's name. Its write-back is paused for sleep.
  StateWriteCacheOff, ///< A drive's name. We turned its write cache off. Holds whether a volume still needs that.
  StateSteering,      ///< A backing's name. Service/Steer.h describes this record and the next.
  StateHold,          ///< A backing's name.
  StateRefetch,       ///< A backing's name. See Boot/Hint.h.
  StateRefreshed,     ///< A cache's name. See Service/Refresh.h.
  StateOtherReads,    ///< A backing's name. Holds the bytes that were read from it, and not for its volume.
  StateAlert,         ///< A volume's KeptName() and a topic. Holds the alert, until it is dealt with.
  StateAlerted,       ///< The same, also once the owner has dismissed it.
  StateStuck,         ///< A backing's name. Its write-back is halted, because some dirty data cannot be read.
  StateGivenUp,       ///< A backing's name. The guard has reported that its cache is lost.
  StateRenewFailed,   ///< A backing's name. Its cache could not be erased and attached again.
  StateJob,           ///< A backing's name. The lock of StateLockJob().
  StateWarned         ///< Anything that is to be said only once.
} STATE_KIND;

#define FLAG_OFF       "off"      ///< tiercache.off is on the kernel's command line. udev rules test this.
#define FLAG_RELEASED  "released" ///< The initramfs has looked at the disks. udev rules test this too.
#define FLAG_NEEDED    "needed" ///< There is a request or a volume, so the initramfs gives `start` all the time it takes.
#define FLAG_CONVERTED "converted" ///< A request has changed the disks since firmware saw them.
#define FLAG_STOPPED   "stopped"   ///< The system is shutting down, so no volume may start.
#define FLAG_SERVING   "serving"   ///< The service runs. `tiercache status` tests this.
#define FLAG_RESTART   "restart"   ///< We made the kernel restart after a panic.

/// The cache was verified or empty, and the backing's state told the truth about dirty data.
#define ATTACHED_CHECKED "checked"

/** Returns a record's file. Name may be a pattern for SystemList(). **/
PATH
StatePath (IN STATE_KIND Kind, IN CONST CHAR8 *Name);

BOOLEAN
StateHas (IN STATE_KIND Kind, IN CONST CHAR8 *Name);

/** Returns a record's first line, or nothing. **/
WORD
StateRead (IN STATE_KIND Kind, IN CONST CHAR8 *Name);

/** Creates or replaces a record. **/
VOID
StateWrite (IN STATE_KIND Kind, IN CONST CHAR8 *Name, IN CONST CHAR8 *Text);

/** Adds a line to a record. **/
VOID
StateAppend (IN STATE_KIND Kind, IN CONST CHAR8 *Name, IN CONST CHAR8 *Line);

/** Removes a record, and tells whether there was one. **/
BOOLEAN
StateRemove (IN STATE_KIND Kind, IN CONST CHAR8 *Name);

/** Waits until no other process is starting, stopping or setting up volumes. Give the result to StateUnlock(). **/
int StateLock (VOID);

/**
  Takes the right to do long work on a running volume, for StateUnlock(). It waits a little for whoever has it, and
  then leaves a refusal and returns -1.
**/
int
StateLockJob (IN CONST CHAR8 *Backing);

VOID
StateUnlock (IN int Lock);

/** Prints a line, and keeps it for `tiercache status`. **/
FORMAT (1)
VOID
Note (IN CONST CHAR8 *Format, ...);

/** Tells whether this is the first time at this boot that Topic comes up for a device. **/
BOOLEAN
IsNews (IN CONST CHAR8 *Topic, IN CONST CHAR8 *Name);

#endif
