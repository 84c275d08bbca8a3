/** @file
  Finds members in a drive or image. libblkid reads the partition tables.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Places.h"
#include "Common/Contents.h"
#include "Common/FileDevice.h"
#include "Common/Refusal.h"

#include <blkid/blkid.h>
#include <fcntl.h>
#include <stdlib.h>

/** Returns where a divided drive's cache partition starts, or 0. Jobs erase it, so only a sound table counts. **/
STATIC UINT64
FindReservedOffset (IN BCACHE_DEVICE *Drive)
{
  GPT *Table = AllocateOrExit (sizeof (*Table));
  CONST GPT_ENTRY *Entry = NULL;
  UINT64 Offset;

  if ((GptRead (Drive, Table) == GptOk) && (ContentsFindPartition (Table, DRIVER_PARTITION_NAME) != NULL)) {
    Entry = ContentsFindPartition (Table, CACHE_PARTITION_NAME);
  }

  Offset = (Entry != NULL) ? Entry->FirstLba * Table->BlockSize : 0;
  free (Table);
  return Offset;
}

STATIC BOOLEAN
Consider (
  IN OUT PLACES *Places,
  IN BCACHE_DEVICE *Drive,
  IN UINT32 Partition,
  IN UINT64 Offset,
  IN UINT64 Size,
  IN BOOLEAN IsReserved)
{
  PLACE Found = { .Partition = Partition, .IsReserved = IsReserved, .FullSize = Size };
  PLACE *Place;

  if ((Offset >= Drive->Size) || (Offset % Drive->BlockSize != 0)) {
    return TRUE;
  }

  // An image may have been cut short.
  Size = MIN (Size, Drive->Size - Offset);
  WindowOpen (&Found.Window, Drive, Offset, Size - Size % Drive->BlockSize);
  if ((BcacheProbe (&Found.Window.Device, &Found.Member) == BcacheNotBcache) && !IsReserved) {
    return TRUE;
  }

  if (Places->Count == PLACES_LIMIT) {
    return REFUSE ("%s has over %d bcache partitions. Name the partition that you mean.", Drive->Name, PLACES_LIMIT);
  }

  Place = &Places->List[Places->Count++];
  *Place = Found;
  Place->Member.Device = &Place->Window.Device;
  return TRUE;
}

STATIC BOOLEAN
ConsiderPartitions (IN OUT PLACES *Places, IN BCACHE_DEVICE *Drive, IN int Descriptor, IN UINT32 SectorSize)
{
  CHAR8 *Types[] = { "gpt", "dos", NULL };
  UINT64 Reserved = FindReservedOffset (Drive);
  int Flags = fcntl (Descriptor, F_GETFL);
  blkid_probe Probe = blkid_new_probe ();
  blkid_partlist List = NULL;
  BOOLEAN Ok = TRUE;

  // libblkid's reads are not aligned, so they go through the page cache.
  (void)fcntl (Descriptor, F_SETFL, Flags & ~O_DIRECT);
  if (
    (Probe != NULL) && (blkid_probe_set_device (Probe, Descriptor, 0, 0) == 0) &&
    (blkid_probe_set_sectorsize (Probe, SectorSize) == 0) &&
    (blkid_probe_filter_partitions_type (Probe, BLKID_FLTR_ONLYIN, Types) == 0)) {
    List = blkid_probe_get_partitions (Probe);
  }

  (void)fcntl (Descriptor, F_SETFL, Flags);
  for (int Index = 0; Ok && (List != NULL) && (Index < blkid_partlist_numof_partitions (List)); Index++) {
    blkid_partition Partition = blkid_partlist_get_partition (List, Index);
    UINT64 Offset = (UINT64)blkid_partition_get_start (Partition) * BCACHE_SECTOR_SIZE;
    UINT64 Size = (UINT64)blkid_partition_get_size (Partition) * BCACHE_SECTOR_SIZE;

    if ((Offset != 0) && !blkid_partition_is_extended (Partition)) {
      Ok = Consider (Places, Drive, (UINT32)blkid_partition_get_partno (Partition), Offset, Size, Offset == Reserved);
    }
  }

  blkid_free_probe (Probe);
  return Ok;
}

/** libblkid sees no GPT on a drive that is smaller than its table says, such as an image that was cut short. **/
STATIC BOOLEAN
ConsiderOversizeTable (IN OUT PLACES *Places, IN BCACHE_DEVICE *Drive, IN UINT32 SectorSize)
{
  GPT *Table = AllocateOrExit (sizeof (*Table));
  CONST GPT_HEADER *Header = &Table->Header;
  WINDOW Window;
  BCACHE_DEVICE *Whole = WindowOpen (&Window, Drive, 0, Drive->Size);
  BOOLEAN Ok = TRUE;
  BOOLEAN Found;

  Whole->BlockSize = SectorSize;
  Found = (GptReadHeader (Whole, 1, &Table->Header) == GptOk) && (Header->AlternateLba >= Drive->Size / SectorSize) &&
          (Header->AlternateLba < MAX_UINT64 / SectorSize);
  if (Found) {
    Whole->Size = (Header->AlternateLba + 1) * SectorSize;
    Found = GptRead (Whole, Table) == GptOk;
  }

  for (UINT32 Index = 0; Ok && Found && (Index < Header->EntryCount); Index++) {
    CONST GPT_ENTRY *Entry = GptEntry (Table, Index);

    if (Entry != NULL) {
      Ok = Consider (
        Places,
        Drive,
        Index + 1,
        Entry->FirstLba * SectorSize,
        (Entry->LastLba + 1 - Entry->FirstLba) * SectorSize,
        FALSE);
    }
  }

  free (Table);
  return Ok;
}

STATIC BOOLEAN
ConsiderTable (IN OUT PLACES *Places, IN BCACHE_DEVICE *Drive, IN int Descriptor, IN UINT32 SectorSize)
{
  return ConsiderPartitions (Places, Drive, Descriptor, SectorSize) &&
         ((Places->Count != 0) || ConsiderOversizeTable (Places, Drive, SectorSize));
}

BOOLEAN
PlacesFind (IN BCACHE_DEVICE *Drive, OUT PLACES *Places)
{
  CONST FILE_DEVICE *File = FileDeviceOf (Drive);
  UINT32 OtherSectorSize = (Drive->BlockSize == SIZE_4KB) ? BCACHE_SECTOR_SIZE : SIZE_4KB;

  Places->Count = 0;
  if (!Consider (Places, Drive, 0, 0, Drive->Size, FALSE)) {
    return FALSE;
  }

  if ((File == NULL) || (Drive->BlockSize > MAX_BLOCK_SIZE)) {
    return TRUE;
  }

  // An image does not tell the sector size of its drive, and an enclosure may change it.
  return ConsiderTable (Places, Drive, File->Descriptor, Drive->BlockSize) &&
         ((Places->Count != 0) || ConsiderTable (Places, Drive, File->Descriptor, OtherSectorSize));
}

CONST PLACE *
PlacesReserved (IN CONST PLACES *Places)
{
  for (UINTN Index = 0; Index < Places->Count; Index++) {
    if (Places->List[Index].IsReserved) {
      return &Places->List[Index];
    }
  }

  return NULL;
}
