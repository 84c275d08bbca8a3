"""The known boards: one file each in Platform/Boards."""

import configparser
import dataclasses
import io
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from tiercache import files, paths
from tiercache.errors import TierCacheError

TIERS = ("emulator-tested", "candidate", "confirmed on hardware")
ROUTES = ("install-driver", "flash", "source")

_LARGEST_FILE = 1 << 20


@dataclass(frozen=True)
class Identity:
    """What DMI says a machine is. It holds nothing that tells one machine of a model from another."""

    vendor: str
    product: str
    board: str
    firmware: str
    firmware_version: str


@dataclass(frozen=True)
class Board:
    """`vendor`, `product` and `firmware` are shell patterns."""

    name: str
    tier: str
    vendor: str
    product: str
    firmware: str
    chip: str
    slot: str
    settings: str
    route: str
    recovery: str
    evidence: str

    def matches(self, identity: Identity) -> bool:
        def fits(value: str, pattern: str) -> bool:
            return fnmatchcase(value.lower(), pattern.lower())

        return (
            fits(identity.vendor, self.vendor)
            and (fits(identity.product, self.product) or fits(identity.board, self.product))
            and fits(identity.firmware, self.firmware)
        )


def load(file: Path) -> Board:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
    try:
        parser.read_file(io.StringIO(files.read(file, _LARGEST_FILE).decode("utf-8-sig"), newline=None), file.name)
    except (configparser.Error, UnicodeError) as error:
        raise TierCacheError(f"{file} cannot be read as a UTF-8 INI file: {error}") from None
    if [name.strip().lower() for name in parser.sections()] != ["board"]:
        raise TierCacheError(f"{file} must have one section, [board].")
    values = {key: " ".join(value.split()) for key, value in parser[parser.sections()[0]].items()}

    keys = [field.name for field in dataclasses.fields(Board)]
    faults = [f"has an unknown key, {key}" for key in values if key not in keys]
    faults += [f"has no {key}" for key in keys if not values.get(key)]
    for key, choices in (("tier", TIERS), ("route", ROUTES)):
        values[key] = values.get(key, "").lower()
        if values[key] not in choices:
            faults.append(f"needs a {key} out of: {', '.join(choices)}")
    if values["tier"] == TIERS[0] and not values.get("name", "").upper().startswith("QEMU"):
        faults.append("is no QEMU board, so it cannot be emulator-tested")
    if faults:
        raise TierCacheError(f"{file} {faults[0]}.")
    return Board(**values)


def known() -> list[Board]:
    return [load(file) for file in sorted((paths.source_root() / "Platform/Boards").glob("*.ini"))]
