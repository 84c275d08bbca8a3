/** @file
  Keeps the list of slow ranges sorted, merged and bounded.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "SlowRanges.h"

#include <Library/BaseMemoryLib.h>

STATIC UINT64
EndOf (IN CONST HAND_OFF_RANGE *Range)
{
  return Range->Offset + Range->Length;
}

STATIC VOID
RemoveRanges (IN OUT SLOW_RANGES *List, IN UINTN Index, IN UINTN Count)
{
  HAND_OFF_RANGE *At = &List->Ranges[Index];

  List->Count -= Count;
  CopyMem (At, At + Count, (List->Count - Index) * sizeof (*At));
}

/** A loop, because CopyMem() moves upwards a byte at a time, and this is on the path of every read. **/
STATIC VOID
InsertRange (IN OUT SLOW_RANGES *List, IN UINTN Index)
{
  HAND_OFF_RANGE *At;

  for (At = &List->Ranges[List->Count++]; At > &List->Ranges[Index]; At--) {
    At->Offset = At[-1].Offset;
    At->Length = At[-1].Length;
  }
}

/** Makes room by dropping the smallest range, whose index it returns. A later boot will find that one again. **/
STATIC UINTN
DropSmallest (IN OUT SLOW_RANGES *List)
{
  UINTN Smallest = 0;
  UINTN Index;

  for (Index = 1; Index < List->Count; Index++) {
    if (List->Ranges[Index].Length < List->Ranges[Smallest].Length) {
      Smallest = Index;
    }
  }

  RemoveRanges (List, Smallest, 1);
  List->Dropped = TRUE;
  return Smallest;
}

VOID
AddSlowRange (IN OUT SLOW_RANGES *List, IN UINT64 Start, IN UINT64 End)
{
  HAND_OFF_RANGE *Ranges = List->Ranges;
  UINTN First = 0;
  UINTN Last = List->Count;
  UINTN Middle;

  while (First < Last) {
    Middle = (First + Last) / 2;
    if (EndOf (&Ranges[Middle]) < Start) {
      First = Middle + 1;
    } else {
      Last = Middle;
    }
  }

  for (; (Last < List->Count) && (Ranges[Last].Offset <= End); Last++) {
    Start = MIN (Start, Ranges[Last].Offset);
    End = MAX (End, EndOf (&Ranges[Last]));
  }

  if (First == Last) {
    if ((List->Count == HAND_OFF_MAX_RANGES) && (DropSmallest (List) < First)) {
      First--;
    }

    InsertRange (List, First);
  } else if (Last - First > 1) {
    RemoveRanges (List, First + 1, Last - First - 1);
  }

  Ranges[First].Offset = Start;
  Ranges[First].Length = End - Start;
}
