/** @file
  Where a target lies: its drive, its partition, and the other half of its module.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Common/Contents.h"
#include "Common/Places.h"
#include "Common/Refusal.h"
#include "System/DriveList.h"
#include "System/TargetPlace.h"

#include <Library/BaseMemoryLib.h>
#include <Library/VolumeLib.h>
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

/** Turns a whole drive into the partition that the kernel has for a range of its bytes. **/
STATIC BOOLEAN
EnterPartition (IN OUT TARGET *Target, IN UINT64 Offset, IN UINT64 Size)
{
  glob_t Starts = SystemList (TargetAttribute (Target, "*/start"));
  WORD Found = { "" };

  for (UINTN Index = 0; Index < Starts.gl_pathc; Index++) {
    WORD Name = PathPart (Starts.gl_pathv[Index], 1);

    if (
      (SystemNumber (SystemPath (BLOCK_FOLDER "%s/start", Name.Text)) == Offset / BCACHE_SECTOR_SIZE) &&
      (SystemNumber (SystemPath (BLOCK_FOLDER "%s/size", Name.Text)) == Size / BCACHE_SECTOR_SIZE)) {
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

/** Lists a closed target's members, of which only the superblocks can then be used. **/
STATIC BOOLEAN
ReadPlaces (IN OUT TARGET *Target, OUT PLACES *Places)
{
  BOOLEAN Ok = TargetOpen (Target, TargetToLook) && PlacesFind (Target->Device, Places);

  TargetClose (Target);
  return Ok;
}

STATIC BOOLEAN
EnterPlace (IN OUT TARGET *Target, IN CONST PLACE *Place OPTIONAL)
{
  if ((Place == NULL) || (Place->Partition == 0)) {
    return TRUE;
  }

  if (Place->FullSize - Place->Window.Device.Size >= Place->Window.Device.BlockSize) {
    return REFUSE (
      "%s is cut short: partition %u ends past its end. Copy it again in full, or run `tiercache export --salvage`.",
      Target->Path,
      Place->Partition);
  }

  if (!TargetIsImage (Target)) {
    return EnterPartition (Target, Place->Window.Offset, Place->Window.Device.Size);
  }

  Target->WindowOffset = Place->Window.Offset;
  Target->WindowSize = Place->Window.Device.Size;
  return TRUE;
}

/** Sets Found to the one place with a backing, or with the cache of Backing, or to NULL. **/
STATIC BOOLEAN
FindOnlyPlace (
  IN CONST TARGET *Target, IN CONST PLACES *Places, IN CONST PLACE *Backing OPTIONAL, OUT CONST PLACE **Found)
{
  *Found = NULL;
  for (CONST PLACE *Place = Places->List; Place < Places->List + Places->Count; Place++) {
    if (
      (Backing != NULL) ? !VolumeIsCacheOf (&Place->Member, &Backing->Member)
                        : (Place->Member.Role != BcacheRoleBacking)) {
      continue;
    }

    if (*Found != NULL) {
      return REFUSE ("%s holds several bcache members. Name the partition that you mean.", Target->Path);
    }

    *Found = Place;
  }

  return TRUE;
}

BOOLEAN
TargetNarrowToMembers (IN OUT TARGET *Cache OPTIONAL, IN OUT TARGET *Backing, IN BOOLEAN VolumeExists)
{
  PLACES OnSlow;
  PLACES OnFast;
  CONST PLACE *Slow = NULL;
  CONST PLACE *Fast = NULL;

  if (
    VolumeExists &&
    (!ReadPlaces (Backing, &OnSlow) || !FindOnlyPlace (Backing, &OnSlow, NULL, &Slow) || !EnterPlace (Backing, Slow))) {
    return FALSE;
  }

  if (Cache == NULL) {
    return TRUE;
  }

  return ReadPlaces (Cache, &OnFast) && ((Slow == NULL) || FindOnlyPlace (Cache, &OnFast, Slow, &Fast)) &&
         EnterPlace (Cache, (Fast != NULL) ? Fast : PlacesReserved (&OnFast));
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
      return EnterPartition (
        Target, Entry->FirstLba * Table.BlockSize, (Entry->LastLba + 1 - Entry->FirstLba) * Table.BlockSize);
    }
  }

  return REFUSE ("%s no longer has the partition that was named.", Target->Path);
}
