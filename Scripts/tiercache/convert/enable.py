"""Gather the facts for enable's boot checks from the running system."""

import argparse
import json
import re
from pathlib import Path
from uuid import UUID

from tiercache.convert import boot_checks, jobs
from tiercache.convert.mounts import DiskUse
from tiercache.errors import TierCacheError
from tiercache.install import variables
from tiercache.system import disktool, handoff

# A hard drive node of a device path: type, subtype, length, number, start, size, GUID, and "GPT" twice.
_GPT_PARTITION_NODE = re.compile(rb"\x04\x01\x2a\x00.{20}(.{16})\x02\x02", re.DOTALL)
_RESCUE_ADVICE = """\
This disk will boot only where the TierCache driver runs. A lost cache drive or a firmware update can take the
driver away, so make a rescue stick first: `tiercache rescue-image -o rescue.img`, then copy that to a USB stick.
"""


def _partition_guids(disk: Path) -> set[str]:
    listing = json.loads(disktool.run(["partitions", disk]).stdout)
    return {partition["guid"] for partition in listing["partitions"]}


def driver_partitions() -> set[str]:
    """The GUIDs of the partitions that our Driver#### options point at."""
    options = b"".join(variables.ours("Driver").values())
    return {str(UUID(bytes_le=guid)) for guid in _GPT_PARTITION_NODE.findall(options)}


def check_boot(arguments: argparse.Namespace, use: DiskUse) -> None:
    """Refuse unless the machine will boot from the converted disk."""
    if "--skip-boot-checks" in arguments.flags:
        return
    if not use.holds_system:
        raise TierCacheError(
            f"{arguments.backing} does not hold the running system, so nothing can show that it will still boot. "
            "Run this from the system on that disk. For a data disk or an image, give --skip-boot-checks."
        )
    system = boot_checks.System(
        root=Path("/"),
        use=use,
        partition_guids=_partition_guids(arguments.backing),
        firmware_has_driver=handoff.read() is not None,
        driver_partitions=driver_partitions(),
    )
    jobs.refuse_if_any(boot_checks.problems(system), "The machine might not boot afterwards, so nothing was changed:")
    print(_RESCUE_ADVICE)
