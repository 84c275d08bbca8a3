/** @file
  The writes of a job, in order.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Plan.h"
#include "Common/Device.h"
#include "Common/Letters.h"
#include "Common/Progress.h"
#include "Common/Refusal.h"

#include <Library/BaseMemoryLib.h>
#include <Library/Crc64Lib.h>
#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>

#define CHUNK_SIZE SIZE_64KB

/// An erase shows its progress after this much, and reads back the first and last block of it.
#define ERASE_STRIDE (64ULL * SIZE_1MB)

typedef enum {
  ItemLine,
  ItemBarrier,
  ItemWrite,
  ItemZero,
  ItemErase,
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
  UINTN Line; ///< An index into the outline.
  UINT8 Data[];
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

STATIC VOID
NameRange (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Start, IN UINT64 Length)
{
  PLAN_OUTLINE *Outline = &Plan->Outline;
  BOOLEAN OnBacking = WindowUnwrap (Device, &Start) == Plan->Backing;
  PLAN_RANGE New = { OnBacking, Start, Start + Length };
  UINTN Kept = 0;

  for (UINTN Index = 0; Index < Outline->RangeCount; Index++) {
    PLAN_RANGE Old = Outline->Ranges[Index];

    if ((Old.OnBacking == OnBacking) && (Old.Start <= New.End) && (New.Start <= Old.End)) {
      New.Start = MIN (New.Start, Old.Start);
      New.End = MAX (New.End, Old.End);
    } else {
      Outline->Ranges[Kept++] = Old;
    }
  }

  assert (Kept < PLAN_MAX_RANGES);
  Outline->Ranges[Kept] = New;
  Outline->RangeCount = Kept + 1;
}

STATIC PLAN_ITEM *
AppendChange (IN OUT PLAN *Plan, IN ITEM_KIND Kind, IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINT64 Length)
{
  PLAN_ITEM *Item = Append (Plan, Kind, (Kind == ItemWrite) ? Length : 0);

  Item->Device = Device;
  Item->Offset = Offset;
  Item->Length = Length;
  NameRange (Plan, Device, Offset, Length);
  return Item;
}

VOID
PlanBind (IN OUT PLAN *Plan, IN CONST VOID *Facts, IN UINTN Size)
{
  Plan->Outline.Digest = Crc64Update (Plan->Outline.Digest, &Size, sizeof (Size));
  Plan->Outline.Digest = Crc64Update (Plan->Outline.Digest, Facts, Size);
}

__attribute__ ((format (printf, 3, 0))) STATIC VOID
AppendLine (IN OUT PLAN *Plan, IN UINTN Step, IN CONST CHAR8 *Format, IN va_list Arguments)
{
  PLAN_LINE *Line = &Plan->Outline.Lines[Plan->Outline.LineCount];

  assert (Plan->Outline.LineCount < PLAN_MAX_LINES);
  Append (Plan, ItemLine, 0)->Line = Plan->Outline.LineCount++;
  Line->Step = Step;
  vsnprintf (Line->Text, sizeof (Line->Text), Format, Arguments);
  LettersMakePlain (Line->Text, TRUE);
  PlanBind (Plan, Line->Text, strlen (Line->Text));
}

VOID
PlanStep (IN OUT PLAN *Plan, IN CONST CHAR8 *Format, ...)
{
  va_list Arguments;

  PlanBarrier (Plan);
  va_start (Arguments, Format);
  AppendLine (Plan, ++Plan->Outline.StepCount, Format, Arguments);
  va_end (Arguments);
}

VOID
PlanNote (IN OUT PLAN *Plan, IN CONST CHAR8 *Format, ...)
{
  va_list Arguments;

  va_start (Arguments, Format);
  AppendLine (Plan, 0, Format, Arguments);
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
  CopyMem (AppendChange (Plan, ItemWrite, Device, Offset, Length)->Data, Data, Length);
}

VOID
PlanZero (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Start, IN UINT64 End)
{
  if (Start < End) {
    AppendChange (Plan, ItemZero, Device, Start, End - Start);
  }
}

VOID
PlanErase (IN OUT PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Start)
{
  AppendChange (Plan, ItemErase, Device, Start, Device->Size - Device->Size % Device->BlockSize - Start);
}

VOID
PlanCall (IN OUT PLAN *Plan, IN PLAN_ACTION Action, IN VOID *Context, IN UINT64 Start, IN UINT64 End)
{
  PLAN_ITEM *Item;

  PlanBarrier (Plan);
  Item = AppendChange (Plan, ItemCall, Plan->Backing, Start, End - Start);
  Item->Action = Action;
  Item->Context = Context;
}

VOID
PlanId (IN CONST PLAN_OUTLINE *Outline, OUT CHAR8 *Id)
{
  snprintf (Id, PLAN_ID_SIZE, "%016llx", Outline->Digest);
}

BOOLEAN
PlanCheckId (IN CONST PLAN_OUTLINE *Outline, IN CONST CHAR8 *Shown OPTIONAL)
{
  CHAR8 Id[PLAN_ID_SIZE];

  PlanId (Outline, Id);
  return (Shown == NULL) || (strcmp (Shown, Id) == 0) ||
         REFUSE ("The drives have changed since the plan was shown, so nothing was written. Run the command again to "
                 "see the new plan.");
}

STATIC VOID
PrintLine (IN CONST PLAN_LINE *Line, IN FILE *Stream)
{
  if (Line->Step != 0) {
    fprintf (Stream, "  %zu. ", Line->Step);
  }

  fprintf (Stream, "%s\n", Line->Text);
  fflush (Stream);
}

VOID
PlanPrint (IN CONST PLAN_OUTLINE *Outline, IN FILE *Stream)
{
  for (UINTN Index = 0; Index < Outline->LineCount; Index++) {
    PrintLine (&Outline->Lines[Index], Stream);
  }
}

STATIC BOOLEAN
Writes (IN CONST PLAN_ITEM *Item)
{
  return (Item->Kind == ItemWrite) || (Item->Kind == ItemZero);
}

BOOLEAN
PlanReadResult (IN CONST PLAN *Plan, IN BCACHE_DEVICE *Device, IN UINT64 Offset, IN UINTN Length, OUT UINT8 *Buffer)
{
  if (!ReadOrRefuse (Device, Offset, Length, Buffer)) {
    return FALSE;
  }

  for (CONST PLAN_ITEM *Item = Plan->First; Item != NULL; Item = Item->Next) {
    UINT64 Origin = Item->Offset;
    UINT64 Start;
    UINT64 End;

    if (!Writes (Item) || (WindowUnwrap (Item->Device, &Origin) != Device)) {
      continue;
    }

    Start = MAX (Origin, Offset);
    End = MIN (Origin + Item->Length, Offset + Length);
    if ((Start < End) && (Item->Kind == ItemZero)) {
      ZeroMem (Buffer + (Start - Offset), End - Start);
    } else if (Start < End) {
      CopyMem (Buffer + (Start - Offset), Item->Data + (Start - Origin), End - Start);
    }
  }

  return TRUE;
}

BOOLEAN
PlanVisitWrites (IN CONST PLAN *Plan, IN PLAN_VISITOR Visit, IN VOID *Context)
{
  UINT32 Block = Plan->Backing->BlockSize;

  for (CONST PLAN_ITEM *Item = Plan->First; Item != NULL; Item = Item->Next) {
    UINT64 Origin = Item->Offset;

    if (!Writes (Item) || (WindowUnwrap (Item->Device, &Origin) != Plan->Backing)) {
      continue;
    }

    for (UINT64 Done = 0; Done < Item->Length; Done += Block) {
      if (!Visit (Context, Origin + Done, (Item->Kind == ItemZero) ? mZeros : Item->Data + Done)) {
        return FALSE;
      }
    }
  }

  return TRUE;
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

STATIC BOOLEAN
Flush (IN BCACHE_DEVICE *Device)
{
  return Device->Flush (Device) || REFUSE ("%s cannot be flushed.", Device->Name);
}

STATIC BOOLEAN
CheckErased (IN BCACHE_DEVICE *Device, IN UINT64 Offset)
{
  PLAN_ITEM Block = { .Kind = ItemZero, .Device = Device, .Offset = Offset, .Length = Device->BlockSize };

  return Compare (&Block, FALSE);
}

STATIC BOOLEAN
Erase (IN CONST PLAN_ITEM *Item)
{
  BCACHE_DEVICE *Device = Item->Device;

  for (UINT64 Done = 0; Done < Item->Length; Done += ERASE_STRIDE) {
    UINT64 Offset = Item->Offset + Done;
    UINT64 Length = MIN (ERASE_STRIDE, Item->Length - Done);

    ShowProgress ("Erasing", Done, Item->Length);
    if (
      !DeviceZero (Device, Offset, Length) || !CheckErased (Device, Offset) ||
      !CheckErased (Device, Offset + Length - Device->BlockSize)) {
      return FALSE;
    }
  }

  ShowProgress ("Erasing", Item->Length, Item->Length);
  return Flush (Device);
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

    if (((Flushed == NULL) || (Item->Device != Flushed)) && !Flush (Item->Device)) {
      return FALSE;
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
    if (Item->Kind == ItemLine) {
      PrintLine (&Plan->Outline.Lines[Item->Line], Stream);
    } else if (Writes (Item)) {
      Ok = Compare (Item, TRUE);
    } else if (Item->Kind == ItemErase) {
      Ok = Erase (Item);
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
