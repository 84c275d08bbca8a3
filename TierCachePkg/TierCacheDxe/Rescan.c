/** @file
  Finds all members, brings the disks up to date, and tells the user and the OS the result.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

VOID
Rescan (VOID)
{
  STATIC BOOLEAN Running;
  EFI_TPL OldTpl;

  // Connecting controllers starts this driver again. Those calls only add members.
  if (Running) {
    return;
  }

  Running = TRUE;
  ConnectStorage ();
  OldTpl = gBS->RaiseTPL (TPL_CALLBACK);
  UpdateDisks ();
  ExplainNewDisks ();
  PublishHandOff ();
  Running = FALSE;
  gBS->RestoreTPL (OldTpl);
}
