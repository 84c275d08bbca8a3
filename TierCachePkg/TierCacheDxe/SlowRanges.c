/** @file
  Notes what loaders had to read from the backing, so that the OS can bring it into the cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Driver.h"

STATIC UINT64
EndOf (IN CONST HAND_OFF_RANGE *Range)
{
  return Range->Offset + Range->Length;
}

STATIC VOID
RemoveRanges (IN OUT DISK *Disk, IN UINTN Index, IN UINTN Count)
{
  HAND_OFF_RANGE *At = &Disk->SlowRanges[Index];

  Disk->SlowRangeCount -= Count;
  CopyMem (At, At + Count, (Disk->SlowRangeCount - Index) * sizeof (*At));
}

/** A loop, because CopyMem() moves upwards a byte at a time, and this is on the path of every read. **/
STATIC VOID
InsertRange (IN OUT DISK *Disk, IN UINTN Index)
{
  HAND_OFF_RANGE *At;

  for (At = &Disk->SlowRanges[Disk->SlowRangeCount++]; At > &Disk->SlowRanges[Index]; At--) {
    At->Offset = At[-1].Offset;
    At->Length = At[-1].Length;
  }
}

/** Makes room by dropping the smallest range, whose index it returns. A later boot will find that one again. **/
STATIC UINTN
DropSmallest (IN OUT DISK *Disk)
{
  UINTN Smallest = 0;
  UINTN Index;

  for (Index = 1; Index < Disk->SlowRangeCount; Index++) {
    if (Disk->SlowRanges[Index].Length < Disk->SlowRanges[Smallest].Length) {
      Smallest = Index;
    }
  }

  RemoveRanges (Disk, Smallest, 1);
  Disk->SlowRangesDropped = TRUE;
  return Smallest;
}

STATIC VOID
AddSlowRange (IN OUT DISK *Disk, IN UINT64 Start, IN UINT64 End)
{
  HAND_OFF_RANGE *Ranges = Disk->SlowRanges;
  UINTN First = 0;
  UINTN Last = Disk->SlowRangeCount;
  UINTN Middle;

  while (First < Last) {
    Middle = (First + Last) / 2;
    if (EndOf (&Ranges[Middle]) < Start) {
      First = Middle + 1;
    } else {
      Last = Middle;
    }
  }

  for (; (Last < Disk->SlowRangeCount) && (Ranges[Last].Offset <= End); Last++) {
    Start = MIN (Start, Ranges[Last].Offset);
    End = MAX (End, EndOf (&Ranges[Last]));
  }

  if (First == Last) {
    if ((Disk->SlowRangeCount == HAND_OFF_MAX_RANGES) && (DropSmallest (Disk) < First)) {
      First--;
    }

    InsertRange (Disk, First);
  } else if (Last - First > 1) {
    RemoveRanges (Disk, First + 1, Last - First - 1);
  }

  Ranges[First].Offset = Start;
  Ranges[First].Length = End - Start;
}

VOID
NoteMemberRead (IN CONST MEMBER *Member, IN UINT64 Offset, IN UINTN Length)
{
  DISK *Disk = Member->Reader;

  if (Member == Disk->Head) {
    Offset -= Member->Bcache.DataOffset;
    Disk->BackingBytesRead += Length;
    AddSlowRange (Disk, Offset, Offset + Length);
  } else {
    Disk->CacheBytesRead += Length;
  }
}
