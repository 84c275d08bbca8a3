/** @file
  Lays runs that come in no order, as the journal's do, over an overlay.

  Merging would take a pass for each doubling of their number. A radix sort takes about three, and finds the runs
  that touch no other: their age does not matter, so together they are one layer. Only the rest are merged.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Internal.h"

// A ticket is a run's first sector above its index in the pile.
#define INDEX_BITS (64 - POSITION_SECTOR_BITS)
#define INDEX_MASK ((1U << INDEX_BITS) - 1)

STATIC_ASSERT (4 * PILE_RUNS <= INDEX_MASK, "A ticket must hold any index");

#define DIGIT_BITS 11
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)

BCACHE_STATUS
PileReserve (IN OUT BCACHE_MAP *Map, IN UINTN MoreRuns)
{
  return MapGrow (Map, Map->Pile.Count + MoreRuns, sizeof (RUN), (VOID *)&Map->Pile.Runs, &Map->Pile.Capacity);
}

STATIC VOID
SortByDigit (OUT UINT64 *Target, IN CONST UINT64 *Source, IN UINTN Count, IN UINTN Shift)
{
  UINT32 Places[DIGIT_MASK + 1];
  UINT32 Sum = 0;
  UINTN Index;

  ZeroMem (Places, sizeof (Places));
  for (Index = 0; Index < Count; Index++) {
    Places[(Source[Index] >> Shift) & DIGIT_MASK]++;
  }

  for (Index = 0; Index <= DIGIT_MASK; Index++) {
    Sum += Places[Index];
    Places[Index] = Sum;
  }

  while (Count-- > 0) {
    Target[--Places[(Source[Count] >> Shift) & DIGIT_MASK]] = Source[Count];
  }
}

/** Returns the tickets of a pile that is not empty, in ascending order. **/
STATIC CONST UINT64 *
SortTickets (IN CONST PILE *Pile)
{
  CONST UINTN Count = Pile->Count;
  UINT64 *Tickets = Pile->Tickets;
  UINT64 *Spare = Tickets + Count;
  UINT64 *Sorted;
  UINT64 Previous = 0;
  UINT64 Varying = 0;
  BOOLEAN Ascending = TRUE;
  UINTN Index;
  UINTN Shift;

  for (Index = 0; Index < Count; Index++) {
    Tickets[Index] = (Pile->Runs[Index].Start << INDEX_BITS) | Index;
    Varying |= Tickets[Index] ^ Tickets[0];
    Ascending &= Tickets[Index] >= Previous;
    Previous = Tickets[Index];
  }

  for (Shift = INDEX_BITS; !Ascending && (Shift < 64) && ((Varying >> Shift) != 0); Shift += DIGIT_BITS) {
    Sorted = Spare;
    SortByDigit (Sorted, Tickets, Count, Shift);
    Spare = Tickets;
    Tickets = Sorted;
  }

  return Tickets;
}

/** Moves the runs that touch no other to the overlay's open layer, and sets their End in the pile to 0. **/
STATIC VOID
MoveLoneRuns (IN OUT PILE *Pile, IN OUT OVERLAY *Overlay)
{
  CONST UINT64 *Ticket = SortTickets (Pile);
  CONST UINT64 *Last = Ticket + Pile->Count - 1;
  RUN *Out = &Overlay->Runs[Overlay->Count];
  RUN *Run;
  UINT64 Reach = 0;
  BOOLEAN Lone;

  for (; Ticket <= Last; Ticket++) {
    Run = &Pile->Runs[*Ticket & INDEX_MASK];
    Lone = (Reach <= Run->Start) && ((Ticket == Last) || (Run->End <= Pile->Runs[Ticket[1] & INDEX_MASK].Start));
    Reach = MAX (Reach, Run->End);
    if (Lone) {
      CopyRun (Out++, Run);
      Run->End = 0;
    }
  }

  Overlay->Count = (UINTN)(Out - Overlay->Runs);
}

BCACHE_STATUS
PileLay (IN OUT BCACHE_MAP *Map, IN OUT OVERLAY *Overlay)
{
  PILE *Pile = &Map->Pile;
  UINT64 Reach = MAX_UINT64;
  CONST RUN *Run;
  CONST RUN *End;

  if (Pile->Count == 0) {
    return BcacheOk;
  }

  RETURN_IF_FAILED (MapGrow (Map, 2 * Pile->Count, sizeof (UINT64), (VOID *)&Pile->Tickets, &Pile->TicketCapacity));
  RETURN_IF_FAILED (OverlayReserve (Map, Overlay, Pile->Count));
  MoveLoneRuns (Pile, Overlay);
  for (Run = Pile->Runs, End = Run + Pile->Count; Run < End; Run++) {
    if (Run->End != 0) {
      if (Run->Start < Reach) {
        RETURN_IF_FAILED (OverlayCloseLayer (Map, Overlay));
      }

      RETURN_IF_FAILED (OverlayReserve (Map, Overlay, 1));
      CopyRun (&Overlay->Runs[Overlay->Count++], Run);
      Reach = Run->End;
    }
  }

  Pile->Count = 0;
  return OverlayCloseLayer (Map, Overlay);
}
