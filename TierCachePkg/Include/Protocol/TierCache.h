/** @file
  The TierCache protocol: lists modules and volumes, and acts on a volume.

  The boot driver installs one instance, and removes it when it is unloaded: locate it for each use.
  Call it at TPL_APPLICATION; progress is reported at TPL_CALLBACK.
  Strings are printable ASCII, terminated, and empty where unknown.

  Later revisions only append: functions, fields at the end of the three listed structures, and values.
  Each Get function fills Size bytes, with zeros for fields that it does not know.

  SPDX-License-Identifier: BSD-2-Clause-Patent
**/

#ifndef TIER_CACHE_PROTOCOL_H_
#define TIER_CACHE_PROTOCOL_H_

#define TIER_CACHE_PROTOCOL_GUID                                                                                       \
  {                                                                                                                    \
    0x2b6f41d7, 0x83ac, 0x4e15,                                                                                        \
    {                                                                                                                  \
      0x9a, 0x60, 0xd4, 0x7c, 0x18, 0xe9, 0x5b, 0x32                                                                   \
    }                                                                                                                  \
  }

#define TIER_CACHE_PROTOCOL_REVISION 0x00010000

#define TIER_CACHE_ROLE_NONE   0
#define TIER_CACHE_ROLE_NAND   1
#define TIER_CACHE_ROLE_OPTANE 2

#define TIER_CACHE_DRIVE_HAS_PORT   0x1U
#define TIER_CACHE_DRIVE_HAS_HEALTH 0x2U

typedef struct {
  UINT16 Segment;
  UINT8 Bus;
  UINT8 Device;
  UINT8 Function;
  UINT8 Reserved;
} TIER_CACHE_PCI_ADDRESS;

/// An NVMe controller. Numbers are zero where unknown.
typedef struct {
  UINT64 Size; ///< Bytes, of its first namespace.
  TIER_CACHE_PCI_ADDRESS Address;
  TIER_CACHE_PCI_ADDRESS RootPort;
  UINT16 VendorId;
  UINT16 DeviceId;
  UINT8 Role;
  UINT8 Flags;
  UINT8 LinkWidth;
  UINT8 LinkSpeed; ///< The PCIe generation.
  UINT8 ExpectedWidth;
  UINT8 ExpectedSpeed;
  UINT8 CriticalWarning; ///< As in the SMART log.
  UINT8 PercentUsed;
  CHAR8 Model[48];
  CHAR8 Serial[24];
} TIER_CACHE_DRIVE;

/// A card. An ordinary NVMe drive is one too, with no product name.
typedef struct {
  CHAR8 Product[28];
  UINT32 DriveCount;
  TIER_CACHE_DRIVE Drives[2]; ///< The NAND half first.
} TIER_CACHE_MODULE;

#define TIER_CACHE_NO_MODULE MAX_UINT32

/// Something wrong with the hardware or its settings.
typedef struct {
  UINT32 Module;      ///< Its index, or TIER_CACHE_NO_MODULE for the machine as a whole.
  CHAR8 Name[20];     ///< Stable, such as "nand-only".
  CHAR8 Message[256]; ///< The drive, the cause and what to do.
} TIER_CACHE_FINDING;

//
// Verdicts, numbered as in the hand-off table.
//
#define TIER_CACHE_VERDICT_UNSUPPORTED         1
#define TIER_CACHE_VERDICT_CACHE_ONLY          2
#define TIER_CACHE_VERDICT_UNCACHED            3
#define TIER_CACHE_VERDICT_READ_ONLY           4
#define TIER_CACHE_VERDICT_CACHED              5
#define TIER_CACHE_VERDICT_DIRTY_WITHOUT_CACHE 6
#define TIER_CACHE_VERDICT_NEEDS_CONSENT       7
#define TIER_CACHE_VERDICT_DEGRADED            8
#define TIER_CACHE_VERDICT_SALVAGE             9

/// Checks the cache's metadata afresh, and reads all data that only the cache holds. Writes nothing.
#define TIER_CACHE_ACTION_VERIFY 0x1U
/// Writes back what the cache holds, then marks the backing as having no cache. Safe to cut off and repeat.
#define TIER_CACHE_ACTION_DETACH 0x2U
/// Opens a clean backing without its cache. Never offered for a dirty one.
#define TIER_CACHE_ACTION_RUN_UNCACHED 0x4U
/// Opens a refused volume read-only until the next restart. Its contents may be wrong.
#define TIER_CACHE_ACTION_SALVAGE 0x8U

#define TIER_CACHE_VOLUME_HAS_BACKING   0x1U ///< Size, State and Mode are set.
#define TIER_CACHE_VOLUME_RECONSTRUCTED 0x2U ///< The fields from DirtyBytes to Microseconds are set.
#define TIER_CACHE_VOLUME_READABLE      0x4U
#define TIER_CACHE_VOLUME_WRITABLE      0x8U

typedef struct {
  UINT64 Id; ///< For Act(). Never reused while the driver is loaded.
  UINT64 Size;
  UINT64 DirtyBytes; ///< Held only by the cache.
  UINT64 JournalEntries;
  UINT64 JournalKeys;
  UINT64 Nodes;
  UINT64 Microseconds; ///< That the reconstruction took.
  UINT8 Uuid[16];      ///< The backing's device UUID, or a lone cache's.
  UINT32 Actions;      ///< Those that Act() would accept now.
  UINT8 Flags;
  UINT8 Verdict;
  UINT8 State; ///< Of the backing: 0 none, 1 clean, 2 dirty, 3 stale.
  UINT8 Mode;  ///< 0 writethrough, 1 writeback, 2 writearound, 3 none.
  CHAR8 Name[40];
  CHAR8 Backing[96]; ///< The drive's name; empty if it is absent.
  CHAR8 Cache[96];
  CHAR8 Message[448]; ///< The console line, without its prefix.
} TIER_CACHE_VOLUME;

#define TIER_CACHE_REASON_SIZE 160

typedef struct TIER_CACHE_PROTOCOL TIER_CACHE_PROTOCOL;

/** Reports an action's progress. Done <= Total, and both may start again for its next step. Must not call the protocol. **/
typedef VOID (EFIAPI *TIER_CACHE_PROGRESS) (IN VOID *Context, IN UINT64 Done, IN UINT64 Total);

/**
  Connects every storage controller, and reads the NVMe drives' identity, links and health.
  Call it before listing: modules and findings are those of the last scan.
**/
typedef EFI_STATUS (EFIAPI *TIER_CACHE_SCAN) (IN TIER_CACHE_PROTOCOL *This);

/** @retval EFI_NOT_FOUND  Index, which counts from 0, is past the last module. **/
typedef EFI_STATUS (EFIAPI *TIER_CACHE_GET_MODULE) (
  IN TIER_CACHE_PROTOCOL *This, IN UINTN Index, IN UINTN Size, OUT TIER_CACHE_MODULE *Module);

/** @retval EFI_NOT_FOUND  Index is past the last finding. **/
typedef EFI_STATUS (EFIAPI *TIER_CACHE_GET_FINDING) (
  IN TIER_CACHE_PROTOCOL *This, IN UINTN Index, IN UINTN Size, OUT TIER_CACHE_FINDING *Finding);

/** @retval EFI_NOT_FOUND  Index is past the last volume. **/
typedef EFI_STATUS (EFIAPI *TIER_CACHE_GET_VOLUME) (
  IN TIER_CACHE_PROTOCOL *This, IN UINTN Index, IN UINTN Size, OUT TIER_CACHE_VOLUME *Volume);

/**
  Performs one action. Asking the user is the caller's job. A disk that results is connected at once.

  @param[out] Reason  TIER_CACHE_REASON_SIZE characters, for the cause of EFI_DEVICE_ERROR.

  @retval EFI_INVALID_PARAMETER  Id is 0, or Reason is NULL.
  @retval EFI_NOT_FOUND          No volume has this Id any more.
  @retval EFI_UNSUPPORTED        The action is not among the volume's Actions. Nothing was done.
  @retval EFI_ACCESS_DENIED      The volume is in use. Nothing was done.
  @retval EFI_DEVICE_ERROR       The action failed, or Verify found a fault.
**/
typedef EFI_STATUS (EFIAPI *TIER_CACHE_ACT) (
  IN TIER_CACHE_PROTOCOL *This,
  IN UINT64 Id,
  IN UINT32 Action,
  IN TIER_CACHE_PROGRESS Progress OPTIONAL,
  IN VOID *Context OPTIONAL,
  OUT CHAR8 *Reason);

struct TIER_CACHE_PROTOCOL {
  UINT64 Revision;
  TIER_CACHE_SCAN Scan;
  TIER_CACHE_GET_MODULE GetModule;
  TIER_CACHE_GET_FINDING GetFinding;
  TIER_CACHE_GET_VOLUME GetVolume;
  TIER_CACHE_ACT Act;
};

extern EFI_GUID gTierCacheProtocolGuid;

#endif
