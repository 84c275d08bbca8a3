/** @file
  The running volumes in the service's care.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Service/Ward.h"
#include "Common/Device.h"
#include "Service/FastDrive.h"
#include "Service/Luks.h"
#include "Service/Renew.h"
#include "Service/SlowDrive.h"
#include "Service/Wear.h"

#include <stdlib.h>
#include <string.h>

STATIC PATIENT *mPatients;
STATIC UINTN mCount;

STATIC BOOLEAN
IsSame (IN CONST LIVE_BACKING *One, IN CONST LIVE_BACKING *Other)
{
  return (strcmp (One->Name.Text, Other->Name.Text) == 0) && (strcmp (One->Uuid.Text, Other->Uuid.Text) == 0);
}

/** Returns a volume's record, or a new one. What stays in the old list has stopped. **/
STATIC PATIENT
TakePatient (IN CONST LIVE_BACKING *Live)
{
  PATIENT Patient = { .Worker = 0 };

  for (UINTN Index = 0; Index < mCount; Index++) {
    if (IsSame (&mPatients[Index].Live, Live)) {
      Patient = mPatients[Index];
      mPatients[Index] = mPatients[--mCount];
      break;
    }
  }

  Patient.Live = *Live;
  return Patient;
}

STATIC VOID
Look (IN OUT PATIENT *Patient)
{
  WORD Name = Patient->Live.Name;

  PatientCollect (Patient);
  SlowDriveLook (Patient);

  // Read again, because a worker may have changed the mode or the cache just before it ended.
  if ((Patient->Worker == 0) && LiveBackingRead (Name.Text, &Patient->Live)) {
    WearLook (Patient);
    if (!FastDriveLook (Patient)) {
      RenewLook (Patient);
    }
  }
}

VOID
WardRound (IN LIVE_BACKINGS List)
{
  PATIENT *Patients = AllocateOrExit ((List.Count + mCount) * sizeof (PATIENT));
  UINTN Running = 0;
  UINTN Count;

  FOR_EACH_BACKING (Live, List) {
    if (LiveIsRunning (Live)) {
      Patients[Running++] = TakePatient (Live);
    }
  }

  Count = Running;
  for (PATIENT *Stopped = mPatients; Stopped < mPatients + mCount; Stopped++) {
    SlowDriveMissed (Stopped);
    PatientCollect (Stopped);
    if (Stopped->Worker != 0) {
      Patients[Count++] = *Stopped;
    }
  }

  free (mPatients);
  mPatients = Patients;
  mCount = Count;
  for (UINTN Index = 0; Index < Running; Index++) {
    Look (&mPatients[Index]);
  }
}

INT64
WardTick (IN OUT BOOLEAN *Changed)
{
  BOOLEAN Done = TRUE;

  if (SystemMilliseconds () < LuksDue ()) {
    return LuksDue ();
  }

  // A worker withdraws the order when it ends, and would take a newer one with it.
  for (CONST PATIENT *Patient = mPatients; Patient < mPatients + mCount; Patient++) {
    if (Patient->Worker == 0) {
      LuksCompare (&Patient->Live);
      *Changed = TRUE;
    } else {
      Done = FALSE;
    }
  }

  LuksPutOff (Done);
  return LuksDue ();
}
