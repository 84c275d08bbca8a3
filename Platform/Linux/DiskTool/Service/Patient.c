/** @file
  The child that does long work on a volume.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Patient.h"
#include "Common/Refusal.h"
#include "System/State.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define RETRY_MILLISECONDS 50000

VOID
PatientTreat (IN OUT PATIENT *Patient, IN TREATMENT Treatment)
{
  BOOLEAN Done;
  pid_t Child;

  if ((Patient->Worker != 0) || (SystemMilliseconds () < Patient->RetryAt)) {
    return;
  }

  (void)fflush (stdout);
  Child = fork ();
  if (Child != 0) {
    Patient->Worker = MAX (Child, 0);
    return;
  }

  Done = (StateLockJob (Patient->Live.Name.Text) >= 0) && Treatment (Patient);
  if (!Done) {
    printf ("TierCache: %s\n", RefusalText ());
  }

  (void)fflush (stdout);
  _exit (Done ? 0 : 1);
}

VOID
PatientCollect (IN OUT PATIENT *Patient)
{
  int Status = 0;

  if ((Patient->Worker != 0) && (waitpid (Patient->Worker, &Status, WNOHANG) != 0)) {
    Patient->Worker = 0;
    Patient->RetryAt = (Status == 0) ? 0 : SystemMilliseconds () + RETRY_MILLISECONDS;
  }
}
