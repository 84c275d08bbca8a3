/** @file
  The writes of a job, in order.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Plan.h"
#include "Common/Device.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>
#include <stdarg.h>
#include <stdlib.h>

#define TEXT_SIZE  1024
#define CHUNK_SIZE SIZE_64KB

typedef enum {
  ItemStep,
  ItemNote,
  ItemBarrier,
  ItemWrite,
  ItemZero,
  ItemCall
} ITEM_KIND;

struct PLAN_ITEM {
  PLAN_ITEM *Next;
  ITEM_KIND Kind;
  BCACHE_DEVICE *Device;
  UINT64 Offset;
  UINT64 Length;
  PLAN_ACTION Action;
  VOID *Context;
  UINT8 Data[]; ///< What to write, or a line of text.
};

STATIC CONST UINT8 mZeros[CHUNK_SIZE];

STATIC PLAN_ITEM *
Append (IN OUT PLAN *Plan, IN ITEM_KIND Kind, IN UINTN DataSize)
{
  PLAN_ITEM *Item = AllocateOrExit (sizeof (*Item) + DataSize);

  Item->Kind = Kind;
  if (Plan->Last == NULL) {
    Plan->First = Item;
  } else {
    Plan->Last->Next = Item;
  }

  Plan->Last = Item;
  return Item;
}

VOID
PlanStep (IN OUT PLAN *Plan, IN CONST CHAR8 *Format, ...)
{
  CHAR8 *Text;
  int Length;
  va_list Arguments;

  PlanBarrier (Plan);
  Text = (CHAR8 *)Append (Plan, ItemStep, TEXT_SIZE)->Data;
  Length = snprintf (Text, TEXT_SIZE, "  %zu. ", ++Plan->StepCount);
  va_start (Arguments, Format);
  vsnprintf (Text + Length, TEXT_SIZE - (UINTN)Length, Format, Arguments);
  va_end (Arguments);
}

VOID
PlanNote (IN OUT PLAN *Plan, IN CONST CHAR8 *Format, ...)
{
  CHAR8 *Text = (CHAR8 *)Append (Plan, ItemNote, TEXT_SIZE)->Data;
  va_list Arguments;

  va_start (Arguments, Format);
  vsnprintf (Text, TEXT_SIZE, Format, Arguments);
  va_end (Arguments);
}

VOID
PlanBarrier (IN OUT PLAN *Plan)
{
  Append (Plan, ItemBarrier, 0);
}

VOID
PlanWrite (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, IN CONST VOID *Data)
{
  PLAN_ITEM *Item = Append (Plan, ItemWrite, Length);

  Item->Device = Device;
  Item->Offset = Offset;
  Item->Length = Length;
  CopyMem (Item->Data, Data, Length);
}

VOID
PlanZero (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Start, IN UINT64 End)
{
  PLAN_ITEM *Item;

  if (Start < End) {
    Item = Append (Plan, ItemZero, 0);
    Item->Device = Device;
    Item->Offset = Start;
    Item->Length = End - Start;
  }
}

VOID
PlanCall (IN OUT PLAN *Plan, IN PLAN_ACTION Action, IN VOID *Context)
{
  PLAN_ITEM *Item;

  PlanBarrier (Plan);
  Item = Append (Plan, ItemCall, 0);
  Item->Action = Action;
  Item->Context = Context;
}

STATIC VOID
PrintItem (IN CONST PLAN_ITEM *Item, IN FILE *Stream)
{
  if ((Item->Kind == ItemStep) || (Item->Kind == ItemNote)) {
    fprintf (Stream, "%s\n", (CONST CHAR8 *)Item->Data);
    fflush (Stream);
  }
}

VOID
PlanPrint (IN CONST PLAN *Plan, IN FILE *Stream)
{
  for (CONST PLAN_ITEM *Item = Plan->First; Item != NULL; Item = Item->Next) {
    PrintItem (Item, Stream);
  }
}

STATIC BOOLEAN
Writes (IN CONST PLAN_ITEM *Item)
{
  return (Item->Kind == ItemWrite) || (Item->Kind == ItemZero);
}

/** Compares the device with the item, and either writes what differs or refuses it. **/
STATIC BOOLEAN
Compare (IN CONST PLAN_ITEM *Item, IN BOOLEAN Write)
{
  BCACHE_DEVICE *Device = Item->Device;
  UINT8 Present[CHUNK_SIZE];

  for (UINT64 Done = 0; Done < Item->Length; Done += CHUNK_SIZE) {
    CONST UINT8 *Wanted = (Item->Kind == ItemZero) ? mZeros : Item->Data + Done;
    UINT64 Offset = Item->Offset + Done;
    UINTN Length = MIN (CHUNK_SIZE, Item->Length - Done);

    if (!ReadOrRefuse (Device, Offset, Length, Present)) {
      return FALSE;
    }

    if (CompareMem (Present, Wanted, Length) == 0) {
      continue;
    }

    if (!Write) {
      return REFUSE ("%s did not keep what was written at byte %llu.", Device->Name, Offset);
    }

    if (!Device->Write (Device, Offset, Length, Wanted)) {
      return REFUSE ("%s cannot be written at byte %llu.", Device->Name, Offset);
    }
  }

  return TRUE;
}

/** Makes the writes in [First, End) durable. Skipped ones too: an earlier run may have left them unflushed. **/
STATIC BOOLEAN
Settle (IN CONST PLAN_ITEM *First, IN CONST PLAN_ITEM *End OPTIONAL)
{
  BCACHE_DEVICE *Flushed = NULL;

  for (CONST PLAN_ITEM *Item = First; (Item != NULL) && (Item != End); Item = Item->Next) {
    if (!Writes (Item)) {
      continue;
    }

    if (((Flushed == NULL) || (Item->Device != Flushed)) && !Item->Device->Flush (Item->Device)) {
      return REFUSE ("%s cannot be flushed.", Item->Device->Name);
    }

    Flushed = Item->Device;
    if (!Compare (Item, FALSE)) {
      return FALSE;
    }
  }

  return TRUE;
}

BOOLEAN
PlanRun (IN CONST PLAN *Plan, IN FILE *Stream)
{
  CONST PLAN_ITEM *Unsettled = Plan->First;
  BOOLEAN Ok = TRUE;

  for (CONST PLAN_ITEM *Item = Plan->First; Ok && (Item != NULL); Item = Item->Next) {
    PrintItem (Item, Stream);
    if (Writes (Item)) {
      Ok = Compare (Item, TRUE);
    } else if (Item->Kind == ItemCall) {
      Ok = Item->Action (Item->Context);
    } else if (Item->Kind == ItemBarrier) {
      Ok = Settle (Unsettled, Item);
      Unsettled = Item;
    }
  }

  if (!Ok || !Settle (Unsettled, NULL)) {
    return REFUSE (
      "%s The job stopped at a safe point; once the drive works, run the same command again.", RefusalText ());
  }

  return TRUE;
}

VOID
PlanFree (IN OUT PLAN *Plan)
{
  while (Plan->First != NULL) {
    PLAN_ITEM *Item = Plan->First;

    Plan->First = Item->Next;
    free (Item);
  }

  ZeroMem (Plan, sizeof (*Plan));
}
