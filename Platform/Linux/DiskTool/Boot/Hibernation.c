/** @file
  The image of a hibernated system that this boot is set up to resume.

  It is in a swap partition or a swap file. Either is given as a device and the number of the page with the header.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#include "Boot/Hibernation.h"
#include "Common/Device.h"
#include "Common/FileDevice.h"
#include "Common/Refusal.h"
#include "System/State.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOCATION_VARIABLE "/sys/firmware/efi/efivars/HibernateLocation-8cf2644b-4b0b-428f-9387-6d876050dc67"
#define ATTRIBUTE_WORDS   2 // efivarfs puts these before the value.
#define MAX_JSON_LENGTH   1024

#define SIGNATURE_SIZE  10
#define IMAGE_SIGNATURE "S1SUSPEND"
#define SWAP_SIGNATURE  "SWAPSPACE2"

typedef struct {
  WORD Device; ///< As resume= spells it.
  UINT64 Page;
} LOCATION;

typedef struct {
  UINT8 Rest[SIZE_4KB - 2 * SIGNATURE_SIZE];
  CHAR8 SavedSignature[SIGNATURE_SIZE];
  CHAR8 Signature[SIGNATURE_SIZE];
} SWAP_HEADER;

STATIC VOID
ReadSettings (IN CONST CHAR8 *File, IN OUT LOCATION *Location)
{
  CHAR8 *Text = SystemReadText (SystemPath ("%s", File));
  CHAR8 *Lines;
  CHAR8 *Words;

  for (CHAR8 *Line = strtok_r (Text, "\n", &Lines); Line != NULL; Line = strtok_r (NULL, "\n", &Lines)) {
    for (CHAR8 *Word = strtok_r (Line, " \t", &Words); (Word != NULL) && (Word[0] != '#');
         Word = strtok_r (NULL, " \t", &Words)) {
      CHAR8 *Value = Word + strcspn (Word, "=");

      if (*Value == '\0') {
        continue;
      }

      *Value++ = '\0';
      Value += strspn (Value, "\"'");
      Value[strcspn (Value, "\"'")] = '\0';
      if (strcasecmp (Word, "resume") == 0) {
        snprintf (Location->Device.Text, sizeof (Location->Device.Text), "%s", Value);
      } else if (strcmp (Word, "resume_offset") == 0) {
        Location->Page = strtoull (Value, NULL, 10);
      }
    }
  }

  free (Text);
}

/** The files are those of initramfs-tools and dracut. The last setting wins. **/
STATIC LOCATION
Configured (VOID)
{
  STATIC CONST CHAR8 *CONST Patterns[] = {
    "/conf/initramfs.conf", "/conf/conf.d/*", "/etc/cmdline", "/etc/cmdline.d/*.conf", "/proc/cmdline"
  };
  UINTN RootLength = strlen (SystemPath ("/").Text) - 1;
  LOCATION Location = { { "" }, 0 };

  for (UINTN Pattern = 0; Pattern < ARRAY_SIZE (Patterns); Pattern++) {
    glob_t Files = SystemList (SystemPath ("%s", Patterns[Pattern]));

    for (UINTN Index = 0; Index < Files.gl_pathc; Index++) {
      ReadSettings (Files.gl_pathv[Index] + RootLength, &Location);
    }

    globfree (&Files);
  }

  return Location;
}

/** systemd leaves JSON in UTF-16. The variable can outlast the image, so it only says where to look. **/
STATIC LOCATION
LeftBySystemd (VOID)
{
  UINT16 Wide[ATTRIBUTE_WORDS + MAX_JSON_LENGTH];
  CHAR8 Json[MAX_JSON_LENGTH + 1] = "";
  LOCATION Location = { { "" }, 0 };
  CONST CHAR8 *Uuid;
  CONST CHAR8 *Offset;

  SystemReadBytes (SystemPath (LOCATION_VARIABLE), Wide, sizeof (Wide));
  for (UINTN Index = 0; Index < MAX_JSON_LENGTH; Index++) {
    Json[Index] = (CHAR8)Wide[ATTRIBUTE_WORDS + Index];
  }

  Uuid = strstr (Json, "\"uuid\":\"");
  Offset = strstr (Json, "\"offset\":");
  if ((Uuid != NULL) && (Offset != NULL)) {
    snprintf (Location.Device.Text, sizeof (Location.Device.Text), "UUID=%.36s", Uuid + strlen ("\"uuid\":\""));
    Location.Page = strtoull (Offset + strlen ("\"offset\":"), NULL, 10);
  }

  return Location;
}

STATIC PATH
NodeOf (IN CONST CHAR8 *Device)
{
  STATIC CONST CHAR8 *CONST Links[][2] = {
    { "UUID=", "/dev/disk/by-uuid/" },
    { "PARTUUID=", "/dev/disk/by-partuuid/" },
    { "LABEL=", "/dev/disk/by-label/" },
    { "PARTLABEL=", "/dev/disk/by-partlabel/" },
    { "/dev/", "/dev/" },
    { "", "/dev/block/" }, // MAJOR:MINOR
  };
  UINTN Index = 0;

  while (strncmp (Device, Links[Index][0], strlen (Links[Index][0])) != 0) {
    Index++;
  }

  return SystemPath ("%s%s", Links[Index][1], Device + strlen (Links[Index][0]));
}

STATIC BOOLEAN
HasImage (IN CONST LOCATION *Location, OUT SWAP_HEADER *Header)
{
  FILE_DEVICE File;
  BOOLEAN Has;

  if ((Location->Device.Text[0] == '\0') || (Location->Page >= MAX_UINT64 / sizeof (*Header))) {
    return FALSE;
  }

  Has = FileDeviceOpen (&File, NodeOf (Location->Device.Text).Text, FILE_DEVICE_SHARED | FILE_DEVICE_DIRECT) &&
        ReadOrRefuse (&File.Device, Location->Page * sizeof (*Header), sizeof (*Header), Header) &&
        (memcmp (Header->Signature, IMAGE_SIGNATURE, SIGNATURE_SIZE) == 0) &&
        (memcmp (Header->SavedSignature, SWAP_SIGNATURE, SIGNATURE_SIZE) == 0);
  FileDeviceClose (&File);
  return Has;
}

BOOLEAN
HibernationCheckNone (VOID)
{
  LOCATION Locations[] = { Configured (), LeftBySystemd () };
  SWAP_HEADER Header;

  for (UINTN Index = 0; Index < ARRAY_SIZE (Locations); Index++) {
    if (HasImage (&Locations[Index], &Header)) {
      return REFUSE (
        "%s holds a hibernated system. Let it resume, run the command again, and restart.",
        Locations[Index].Device.Text);
    }
  }

  return TRUE;
}

STATIC BOOLEAN
WriteHeader (IN CONST LOCATION *Location, IN CONST SWAP_HEADER *Header)
{
  UINT32 Flags = FILE_DEVICE_WRITE | FILE_DEVICE_SHARED | FILE_DEVICE_DIRECT;
  FILE_DEVICE File;
  BOOLEAN Written = FileDeviceOpen (&File, NodeOf (Location->Device.Text).Text, Flags) &&
                    File.Device.Write (&File.Device, Location->Page * sizeof (*Header), sizeof (*Header), Header) &&
                    File.Device.Flush (&File.Device);

  FileDeviceClose (&File);
  return Written;
}

/** The variable is shared by every system on the machine. A swap file on our root is the one place known to be ours. **/
STATIC LOCATION
IfOurs (IN LOCATION Location)
{
  CHAR8 *Tags = SystemReadText (SystemPath ("/etc/tiercache/root-ids"));
  BOOLEAN Ours = strstr (Tags, Location.Device.Text) != NULL;

  free (Tags);
  return Ours ? Location : (LOCATION){ { "" }, 0 };
}

BOOLEAN
HibernationDiscard (VOID)
{
  LOCATION Locations[] = { Configured (), IfOurs (LeftBySystemd ()) };
  SWAP_HEADER Header;

  for (CONST LOCATION *Location = Locations; Location < Locations + ARRAY_SIZE (Locations); Location++) {
    if (!HasImage (Location, &Header)) {
      continue;
    }

    memcpy (Header.Signature, Header.SavedSignature, SIGNATURE_SIZE);
    if (!WriteHeader (Location, &Header)) {
      return REFUSE (
        "%s holds a hibernated system that must not be resumed, and cannot be written. Turn that swap space on with "
        "swapon, which discards it.",
        Location->Device.Text);
    }

    Note (
      "the hibernated system in %s is discarded, because resuming it could corrupt the disk. Work that it had not "
      "saved is lost.",
      Location->Device.Text);
  }

  return TRUE;
}
