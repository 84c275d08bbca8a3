/** @file
  load DEVICE SEED OPERATIONS BLOCK MOST_BLOCKS READ% DISCARD% FLUSH%: random direct I/O, inside a guest.

  What is left of 100% are writes. No two sectors that it writes are alike.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "../Generator/Builder.h"

#include <err.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
  Seed,
  Operations,
  Block,
  MostBlocks,
  Reads,
  Discards,
  Flushes,
  SettingCount
};

int
main (int Count, char **Arguments)
{
  STATIC _Alignas(SIZE_4KB) UINT8 Buffer[SIZE_1MB];
  UINT64 Setting[SettingCount];
  UINT64 Random;
  UINT64 Blocks;
  int Device;

  if (Count != 2 + SettingCount) {
    errx (2, "usage: load DEVICE SEED OPERATIONS BLOCK MOST_BLOCKS READ%% DISCARD%% FLUSH%%");
  }
  for (UINTN Index = 0; Index < SettingCount; Index++) {
    Setting[Index] = strtoull (Arguments[2 + Index], NULL, 0);
  }
  Device = open (Arguments[1], O_RDWR | O_DIRECT);
  if (Device < 0) {
    err (1, "%s", Arguments[1]);
  }
  Random = Setting[Seed];
  Blocks = lseek (Device, 0, SEEK_END) / Setting[Block];

  for (UINT64 Done = 0; Done < Setting[Operations]; Done++) {
    UINT64 First = RandomBelow (&Random, Blocks);
    UINT64 Length = (1 + RandomBelow (&Random, MIN (Setting[MostBlocks], Blocks - First))) * Setting[Block];
    UINT64 Range[2] = { First * Setting[Block], MIN (Length, sizeof (Buffer)) };
    UINT64 Kind = RandomBelow (&Random, 100);
    BOOLEAN Worked;

    if (Kind < Setting[Reads]) {
      Worked = pread (Device, Buffer, Range[1], (off_t)Range[0]) == (ssize_t)Range[1];
    } else if (Kind < Setting[Reads] + Setting[Discards]) {
      Worked = ioctl (Device, BLKDISCARD, Range) == 0;
    } else if (Kind < Setting[Reads] + Setting[Discards] + Setting[Flushes]) {
      Worked = fdatasync (Device) == 0;
    } else {
      FillPattern (Setting[Seed], Done * sizeof (Buffer), Range[1], Buffer);
      Worked = pwrite (Device, Buffer, Range[1], (off_t)Range[0]) == (ssize_t)Range[1];
    }
    if (!Worked) {
      err (1, "%s: operation %llu", Arguments[1], Done);
    }
  }
  return 0;
}
