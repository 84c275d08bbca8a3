"""Read a pair after a cut in every way that a user can, and say what is wrong."""

import dataclasses
from typing import NamedTuple

from Judge.drives import FAST, SLOW
from Judge.rig import CURRENT, DATA_OFFSET, RELEASED
from Judge.workloads import SECTOR
from Support.pairs import MIB
from tiercache import process

EVICTED = "the slow drive afterwards"
_RELEASED_EXPORT = "released export"


class Finding(NamedTuple):
    reader: str
    fault: str
    count: int = 1
    detail: str = ""


def _read(file, offset, size):
    with file.open("rb") as stream:
        stream.seek(offset)
        return stream.read(size)


def _read_on_host(rig, size, readings):
    """Each product's `export`. The firmware's libraries must then read the same bytes as it."""
    image = rig.folder / "export.img"
    for product in dict.fromkeys([RELEASED, rig.product]):
        reader = _RELEASED_EXPORT if product.released else "export"
        image.unlink(missing_ok=True)
        result = process.run([product.disk_tool, "export", rig.pair.cache, rig.pair.backing, image], check=False)
        if result.returncode != 0:
            yield Finding(reader, "refused", detail=result.stderr)
            continue
        readings[reader] = _read(image, 0, size)
        if product == CURRENT:
            result = dataclasses.replace(rig.pair, reading=image, ranges=((0, size),)).compare()
            if "wrong" not in result:
                yield Finding("firmware", "refused", detail=result["verdict"])
            elif count := result["wrong"] + len(result["evicted"]):
                yield Finding("firmware", "differs from export", count)


def _read_in_linux(rig, state, size, chance, readings):
    line = f"start {' '.join(chance.sample([FAST, SLOW], 2))} && read_volume {size // MIB}"
    if state.mark == "dirty" or (state.mode == "writeback" and rig.product.released):
        line += " && detach"
    elif state.mode == "writeback":
        # The cache can hold dirty data before the slow drive says so, and leaving the mode must not miss it.
        line += " && set_mode writethrough"
    result = rig.run(line, check=False)
    if result.exit_code != 0:
        yield Finding("Linux", "refused", detail=result.output)
        return
    readings["Linux"] = _read(rig.pair.reading, 0, size)
    readings[EVICTED] = _read(rig.pair.backing, DATA_OFFSET, size)


def check(workload, state, readings):
    """Findings in some readings of the whole volume, by reader."""
    known = []
    for reader, reading in readings.items():
        problems = next((found for other, found in known if other == reading), None)
        known.append((reading, problems or workload.problems(reading, state.flushed)))
        yield from (Finding(reader, fault, count) for fault, count in known[-1][1].items() if count)


def _changes(readings):
    final = readings.get(EVICTED)
    for reader, reading in readings.items():
        if final is not None and reading != final:
            starts = range(0, len(final), SECTOR)
            count = sum(reading[start : start + SECTOR] != final[start : start + SECTOR] for start in starts)
            yield Finding(reader, "changes when evicted", count)


def judge(rig, workload, state, chance):
    rig.power_on(state)
    readings = {}
    findings = [*_read_on_host(rig, workload.size, readings)]
    findings += _read_in_linux(rig, state, workload.size, chance, readings)
    findings += check(workload, state, readings)
    if state.mode != "writeback" and state.mark != "dirty":
        if state.lost_its_mark:
            # The release does not know the stamp. As in writeback mode, it may read either side of an unflushed write.
            readings.pop(_RELEASED_EXPORT, None)
        findings += _changes(readings)
    return findings
