/** @file
  The subcommand that brings ranges of a running volume into its cache.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Commands/Commands.h"
#include "Common/Device.h"
#include "Runtime/Fetch.h"

#include <ctype.h>
#include <stdlib.h>

/** Parses OFFSET+LENGTH. **/
STATIC BOOLEAN
ParseRange (IN CONST CHAR8 *Text, OUT BYTE_RANGE *Range)
{
  CHAR8 *End;

  Range->Offset = strtoull (Text, &End, 10);
  if (!isdigit ((UINT8)Text[0]) || (End[0] != '+') || !isdigit ((UINT8)End[1])) {
    return FALSE;
  }

  Range->Length = strtoull (End + 1, &End, 10);
  return *End == '\0';
}

/** Widens a range to whole blocks, and cuts off what lies outside the volume. **/
STATIC BYTE_RANGE
Fit (IN BYTE_RANGE Range, IN UINT64 Size)
{
  UINT64 Start = MIN (Range.Offset, Size);
  UINT64 End = Start + MIN (Range.Length, Size - Start);

  if (Start < End) {
    Start -= Start % MAX_BLOCK_SIZE;
    End = MIN (Size, (End + MAX_BLOCK_SIZE - 1) / MAX_BLOCK_SIZE * MAX_BLOCK_SIZE);
  }

  return (BYTE_RANGE){ Start, End - Start };
}

int
FetchCommand (int Count, char **Arguments)
{
  FETCH_STATUS Worst = FetchDone;
  BYTE_RANGE Range;
  LIVE_BACKING Live;
  UINT64 Size;

  for (int Index = 2; (Index < Count) || (Index == 2); Index++) {
    if ((Index >= Count) || !ParseRange (Arguments[Index], &Range)) {
      return ShowUsage ();
    }
  }

  if (!LiveBackingRead (DeviceName (Arguments[1]).Text, &Live) || !LiveIsRunning (&Live) || !LiveIsAttached (&Live)) {
    Complain ("%s is not a running volume with a cache.", Arguments[1]);
    return EXIT_REFUSED;
  }

  Size = SystemNumber (SystemPath (BLOCK_FOLDER "%s/size", Live.Volume.Text)) * BCACHE_SECTOR_SIZE;
  for (int Index = Count - 1; (Index >= 2) && (Worst != FetchFailed); Index--) {
    FETCH_STATUS Status = ParseRange (Arguments[Index], &Range) ? FetchWhole (&Live, Fit (Range, Size)) : FetchFailed;

    Worst = MAX (Worst, Status);
  }

  return (Worst == FetchDone) ? 0 : ShowRefusal (EXIT_REFUSED);
}
