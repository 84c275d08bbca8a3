/** @file
  Prints the fields of the pending request, then removes it and stores it again.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "System/Request.h"

STATIC VOID
PrintDrive (IN CONST DRIVE_IDENTITY *Drive)
{
  printf ("%s %llu %.16s\n", Drive->Serial, Drive->DriveSize, (CONST CHAR8 *)Drive->PartitionGuid);
}

int
main (VOID)
{
  REQUEST Request;

  if (RequestLoad (&Request) != RequestFound) {
    return 1;
  }

  printf (
    "%s%s%s%s%s driver=%u attempts=%u %.16s\n",
    JobName (Request.Kind),
    ((Request.Flags & JOB_WIPE_CACHE) != 0) ? " wipe-cache" : "",
    ((Request.Flags & JOB_WIPE_BACKING) != 0) ? " wipe-backing" : "",
    ((Request.Flags & JOB_BREAK_OTHER_SYSTEMS) != 0) ? " break-other-systems" : "",
    ((Request.Flags & JOB_DISCARD_DIRTY) != 0) ? " discard-dirty" : "",
    Request.NeedsDriver,
    Request.Attempts,
    (CONST CHAR8 *)Request.DiskGuid);
  PrintDrive (&Request.Backing);
  PrintDrive (&Request.Cache);
  return (RequestRemove () && RequestStore (&Request)) ? 0 : 2;
}
