"""Stock Linux as the oracle: many images in one boot, as the units of one SCSI target."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from Support import programs
from Support.guest import Guest, finish
from tiercache.dev.vm import Machine, new_image

FUNCTIONS = Path(__file__).with_name("bcache_guest.sh")
PAIRS_PER_BOOT = 40


@dataclass(frozen=True)
class Disk:
    path: Path
    sector: int = 512
    # Leave the file as it is.
    snapshot: bool = False


@dataclass(frozen=True)
class Outcome:
    """`how` is "cached", "uncached", "refused" or "failed"; `log` is what the kernel said."""

    how: str
    log: str


@contextmanager
def boot(script, disks, *, kernel=None, modules=(), extra_programs=(), files=None):
    """Start a script that has bcache_guest.sh, and /dev/disk/NAME for each disk. Leaving the block cuts the power."""
    arguments = ["-device", "virtio-scsi-pci,id=images"]
    lines = [". /functions"]
    for number, (name, disk) in enumerate(disks.items()):
        source = f"file.filename={str(disk.path).replace(',', ',,')},snapshot={'on' if disk.snapshot else 'off'}"
        sizes = f"logical_block_size={disk.sector},physical_block_size={disk.sector}"
        arguments += ["-drive", f"if=none,id=d{number},format=raw,cache=unsafe,discard=unmap,{source}"]
        arguments += ["-device", f"scsi-hd,bus=images.0,drive=d{number},scsi-id=0,lun={number},{sizes}"]
        lines.append(f"await name_unit {name} {number}")
    guest = Guest(
        "\n".join([*lines, script]),
        modules=("virtio_pci", "virtio_scsi", "sd_mod", "bcache", *modules),
        programs=extra_programs,
        files={"/functions": FUNCTIONS, **(files or {})},
        kernel=kernel,
    )
    with guest.start(Machine(extra_args=arguments), time_limit=3600) as vm:
        yield vm


def read(pairs, kernel=None):
    """Have Linux assemble each pair and copy its volume to `reading`. The pairs stay as they are."""
    outcomes = []
    for first in range(0, len(pairs), PAIRS_PER_BOOT):
        disks, files, lines = {}, {}, ["dmesg -c >/dev/null", "dmesg -n 1"]
        for index, pair in enumerate(pairs[first : first + PAIRS_PER_BOOT]):
            disks[f"c{index}"] = Disk(pair.cache, pair.cache_sector, snapshot=True)
            disks[f"b{index}"] = Disk(pair.backing, pair.backing_sector, snapshot=True)
            disks[f"r{index}"] = Disk(new_image(pair.reading, pair.backing.stat().st_size))
            files[f"/ranges/{index}"] = pair.range_lines
            lines.append(f"read_pair c{index} b{index} r{index} /ranges/{index}")
        with boot("\n".join(lines), disks, kernel=kernel, extra_programs=[programs.copy_ranges()], files=files) as vm:
            output = finish(vm).output
        outcomes += [Outcome(how, log) for log, how in re.findall(r"(.*?)outcome: (\w+)\n", output, re.DOTALL)]
    assert len(outcomes) == len(pairs)
    return outcomes


def assert_agreement(pair, outcome, verdict="cached"):
    """Both opened the pair in the same way, and read the same bytes. Returns the library's figures."""
    figures = pair.compare()
    assert (outcome.how, figures["verdict"]) == (verdict, verdict), (pair.cache, figures, outcome.log)
    assert figures["sectors"] > 0
    assert figures["wrong"] == 0, (pair.cache, figures, outcome.log)
    return figures
