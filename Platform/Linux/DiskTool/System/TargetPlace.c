/** @file
  Where a target lies: its drive, its partition, and the other half of its module.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Contents.h"
#include "Common/Refusal.h"
#include "System/DriveList.h"
#include "System/TargetPlace.h"

#include <Library/BaseMemoryLib.h>
#include <stdlib.h>

STATIC BOOLEAN
FindByName (OUT TARGET *Target, IN CONST CHAR8 *Name)
{
  return TargetFind (Target, SystemPath ("/dev/%s", Name).Text);
}

/** Reads a closed target's GPT. One that has none gets a table without entries. **/
STATIC BOOLEAN
ReadTable (IN OUT TARGET *Target, OUT GPT *Table)
{
  if (!TargetOpen (Target, TargetToLook)) {
    return FALSE;
  }

  if (GptRead (Target->Device, Table) != GptOk) {
    Table->Header.EntryCount = 0;
  }

  TargetClose (Target);
  return TRUE;
}

/** Turns a whole drive into the partition that the kernel has for an entry of its table. **/
STATIC BOOLEAN
EnterPartition (IN OUT TARGET *Target, IN CONST GPT *Table, IN CONST GPT_ENTRY *Entry)
{
  UINT64 Sectors = Table->BlockSize / BCACHE_SECTOR_SIZE;
  glob_t Starts = SystemList (TargetAttribute (Target, "*/start"));
  WORD Found = { "" };

  for (UINTN Index = 0; Index < Starts.gl_pathc; Index++) {
    WORD Name = PathPart (Starts.gl_pathv[Index], 1);

    if (
      (SystemNumber (SystemPath (BLOCK_FOLDER "%s/start", Name.Text)) == Entry->FirstLba * Sectors) &&
      (SystemNumber (SystemPath (BLOCK_FOLDER "%s/size", Name.Text)) ==
       (Entry->LastLba + 1 - Entry->FirstLba) * Sectors)) {
      Found = Name;
    }
  }

  globfree (&Starts);
  if (Found.Text[0] == '\0') {
    return REFUSE (
      "Linux has not read the partition table of %s. Run `blockdev --rereadpt` on it, or restart.", Target->Path);
  }

  return FindByName (Target, Found.Text);
}

BOOLEAN
TargetNarrowToCache (IN OUT TARGET *Target)
{
  GPT Table;
  CONST GPT_ENTRY *Entry;

  if (!ReadTable (Target, &Table)) {
    return FALSE;
  }

  Entry = ContentsFindPartition (&Table, CACHE_PARTITION_NAME);
  if ((Entry == NULL) || (ContentsFindPartition (&Table, DRIVER_PARTITION_NAME) == NULL)) {
    return TRUE;
  }

  if (!TargetIsImage (Target)) {
    return EnterPartition (Target, &Table, Entry);
  }

  Target->WindowOffset = Entry->FirstLba * Table.BlockSize;
  Target->WindowSize = (Entry->LastLba + 1 - Entry->FirstLba) * Table.BlockSize;
  return TRUE;
}

STATIC BOOLEAN
CheckPartition (IN OUT TARGET *Target)
{
  TARGET Drive;
  GPT Table;
  CONST GPT_ENTRY *Entry;
  CHAR8 Name[GPT_NAME_LENGTH + 1];

  if (!FindByName (&Drive, Target->Drive.Text) || !ReadTable (&Drive, &Table)) {
    return FALSE;
  }

  Entry = (Target->Partition <= Table.Header.EntryCount) ? GptEntry (&Table, Target->Partition - 1) : NULL;
  if (Entry == NULL) {
    return TRUE;
  }

  CopyMem (Target->PartitionGuid, Entry->Guid, GUID_SIZE);
  GptName (Entry, Name);
  return (strcmp (Name, DRIVER_PARTITION_NAME) != 0) ||
         REFUSE ("%s holds the TierCache driver. Name the whole drive, or its cache partition.", Target->Path);
}

STATIC BOOLEAN
CheckDriveNotRst (IN CONST CHAR8 *Name)
{
  TARGET Drive;
  BOOLEAN Ok = FindByName (&Drive, Name) && TargetOpen (&Drive, TargetToLook) && ContentsCheckNotRst (Drive.Device);

  TargetClose (&Drive);
  return Ok;
}

BOOLEAN
TargetCheckSurroundings (IN OUT TARGET *Target)
{
  DRIVE_LIST *List;
  CONST DRIVE *Drive;
  CONST DRIVE *Partner = NULL;
  BOOLEAN Ok;

  if (TargetIsImage (Target)) {
    return TRUE;
  }

  if ((Target->Partition != 0) && (!CheckPartition (Target) || !CheckDriveNotRst (Target->Drive.Text))) {
    return FALSE;
  }

  // The Optane half of an RST volume may carry no signature of its own.
  List = DriveListRead ();
  Drive = DriveListFind (List, Target->Drive.Text);
  ModuleRecognise (List->Controllers, List->ControllerCount);
  if ((Drive != NULL) && (Drive->Controller != NULL)) {
    Partner = DriveListOwner (List, Drive->Controller->Partner);
  }

  Ok = (Partner == NULL) || CheckDriveNotRst (Partner->Name.Text);
  free (List);
  return Ok;
}

BOOLEAN
TargetCheckApart (IN CONST TARGET *Cache, IN CONST TARGET *Backing)
{
  if (IsSameDevice (Cache->Path, Backing->Path)) {
    return REFUSE (
      "%s and %s are the same device. Name the fast drive with --cache, and the slow one with --backing.",
      Cache->Path,
      Backing->Path);
  }

  if (TargetIsImage (Cache) || TargetIsImage (Backing)) {
    return TRUE;
  }

  if (
    ((strcmp (Cache->Drive.Text, Backing->Drive.Text) == 0) &&
     ((Cache->Partition == 0) || (Backing->Partition == 0))) ||
    SystemHas (SystemPath (BLOCK_FOLDER "%s/holders/%s", Backing->Name.Text, Cache->Drive.Text))) {
    return REFUSE (
      "%s and %s overlap: one lies inside the other. Put the cache on another drive.", Cache->Path, Backing->Path);
  }

  return TRUE;
}

/** Returns the one drive with a serial number and size, or NULL. **/
STATIC CONST DRIVE *
FindOnly (IN CONST DRIVE_LIST *List, IN CONST CHAR8 *Serial, IN UINT64 Size)
{
  CONST DRIVE *Found = NULL;

  for (UINTN Index = 0; (Serial[0] != '\0') && (Index < List->Count); Index++) {
    if ((strcmp (List->Drives[Index].Serial, Serial) == 0) && (List->Drives[Index].Size == Size)) {
      if (Found != NULL) {
        return NULL;
      }

      Found = &List->Drives[Index];
    }
  }

  return Found;
}

BOOLEAN
TargetIdentify (IN CONST TARGET *Target, OUT DRIVE_IDENTITY *Identity)
{
  DRIVE_LIST *List = DriveListRead ();
  CONST DRIVE *Drive = DriveListFind (List, Target->Drive.Text);
  BOOLEAN Ok;

  Ok = (Drive != NULL) && (FindOnly (List, Drive->Serial, Drive->Size) == Drive) &&
       ((Target->Partition == 0) || !IsZeroBuffer (Target->PartitionGuid, GUID_SIZE));
  if (Ok) {
    CopyMem (Identity->Serial, Drive->Serial, sizeof (Identity->Serial));
    CopyMem (Identity->PartitionGuid, Target->PartitionGuid, GUID_SIZE);
    Identity->DriveSize = Drive->Size;
  }

  free (List);
  return Ok || REFUSE (
                 "%s has no serial number or partition GUID of its own, by which the next boot could be sure of it. "
                 "Run the command from a live USB.",
                 Target->Path);
}

BOOLEAN
TargetLocate (OUT TARGET *Target, IN CONST DRIVE_IDENTITY *Identity)
{
  DRIVE_LIST *List = DriveListRead ();
  CONST DRIVE *Drive = FindOnly (List, Identity->Serial, Identity->DriveSize);
  BOOLEAN Found = (Drive != NULL) && FindByName (Target, Drive->Name.Text);
  GPT Table;

  free (List);
  if (!Found) {
    return REFUSE ("No single drive has the serial number %s and %llu bytes.", Identity->Serial, Identity->DriveSize);
  }

  if (IsZeroBuffer (Identity->PartitionGuid, GUID_SIZE)) {
    return TRUE;
  }

  if (!ReadTable (Target, &Table)) {
    return FALSE;
  }

  for (UINT32 Index = 0; Index < Table.Header.EntryCount; Index++) {
    CONST GPT_ENTRY *Entry = GptEntry (&Table, Index);

    if ((Entry != NULL) && (CompareMem (Entry->Guid, Identity->PartitionGuid, GUID_SIZE) == 0)) {
      return EnterPartition (Target, &Table, Entry);
    }
  }

  return REFUSE ("%s no longer has the partition that was named.", Target->Path);
}
