/** @file
  copy-ranges FROM TO: copies the "OFFSET LENGTH" lines of its input with direct I/O, inside a guest.

  A range stops at the last whole block of FROM.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include <Base.h>
#include <err.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

int
main (int Count, char **Arguments)
{
  STATIC _Alignas(SIZE_4KB) UINT8 Buffer[SIZE_1MB];
  int From = (Count == 3) ? open (Arguments[1], O_RDONLY | O_DIRECT) : -1;
  int To = (Count == 3) ? open (Arguments[2], O_WRONLY | O_DIRECT) : -1;
  int Block = 0;
  CHAR8 Line[64];

  if ((From < 0) || (To < 0) || (ioctl (From, BLKSSZGET, &Block) != 0) || (Block == 0)) {
    err (2, "usage: copy-ranges FROM TO");
  }
  while (fgets (Line, sizeof (Line), stdin) != NULL) {
    CHAR8 *Rest;
    off_t Offset = strtoll (Line, &Rest, 10);
    off_t End = MIN (Offset + strtoll (Rest, NULL, 10), lseek (From, 0, SEEK_END) / Block * Block);

    for (ssize_t Length; Offset < End; Offset += Length) {
      Length = MIN (SIZE_1MB, End - Offset);
      if ((pread (From, Buffer, Length, Offset) != Length) || (pwrite (To, Buffer, Length, Offset) != Length)) {
        err (1, "at byte %lld", (long long)Offset);
      }
    }
  }
  return 0;
}
