"""ModuleLib on the IDs, models and layouts of real parts, which QEMU cannot present."""

import itertools
import struct
import subprocess
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest

from Support import programs


@dataclass(frozen=True)
class Drive:
    vendor: int
    device: int
    subsystem: int
    model: str
    serial: str
    link: tuple = (2, 3)
    limit: tuple = (2, 3)
    port: tuple = (2, 3)
    warning: int = 0
    used: int = 0
    rst: bool = False
    lacks_cache: bool = False

    def __str__(self):
        links = [width << 8 | speed for width, speed in (self.link, self.limit, self.port)]
        numbers = [
            self.vendor,
            self.device,
            self.subsystem,
            *links,
            self.warning,
            self.used,
            self.rst,
            self.lacks_cache,
        ]
        return " ".join(f"{number:x}" for number in numbers) + f"|{self.model:40}|{self.serial:20}"


H10_NAND = Drive(0x8086, 0x0975, 0x8410, "INTEL HBRPEKNX0202AH", "BTTE00000AAA512B-1")
H10_OPTANE = Drive(0x8086, 0x0975, 0x8510, "INTEL HBRPEKNX0202AHO", "BTTE00000AAA512B-2")
H20_NAND = Drive(0x8086, 0x09AD, 0, "INTEL HBRPEKNL0202A", "PHPG1")
H20_OPTANE = Drive(0x8086, 0x09AD, 0, "INTEL HBRPEKNL0202AO", "UNRELATED")
M10 = Drive(0x8086, 0x2522, 0x3810, "INTEL MEMPEK1J016GA", "PHBT00000000016N")
QEMU = Drive(0x1B36, 0x0010, 0x1100, "QEMU NVMe Ctrl", "plain", link=(1, 1), limit=(1, 1))
ORDINARY = Drive(0x144D, 0xA808, 0xA801, "Some SSD 1TB", "S000-1", link=(4, 3), limit=(4, 3), port=(4, 4))


def both(nand, optane, **changes):
    return [replace(nand, **changes), replace(optane, **changes)]


def with_stem(stem, nand=H10_NAND, optane=H10_OPTANE):
    return [replace(nand, serial=f"{stem}-1"), replace(optane, serial=f"{stem}-2")]


@pytest.fixture(scope="module")
def probe():
    libraries = [programs.ROOT / "TierCachePkg/Library" / name for name in ("ModuleLib", "TextLib")]
    header = programs.ROOT / "TierCachePkg/Include/Library/ModuleLib.h"
    objects = programs.compile_objects([programs.HOST / "Module", *libraries], programs.SANITIZE, [header])
    program = programs.link("module-probe", objects, programs.SANITIZE)
    return lambda *words, data=b"": subprocess.check_output([program, *map(str, words)], input=data).decode()


@pytest.fixture
def recognise(probe):
    def run(*drives):
        results = []
        for line in probe("drives", *drives).splitlines():
            product, role, partner, *findings = line.split("|")
            results.append(
                SimpleNamespace(
                    product=product,
                    role=[None, "nand", "optane"][int(role)],
                    partner=None if partner == "-1" else drives[int(partner)],
                    findings=dict(finding.split("=", 1) for finding in findings),
                )
            )
        assert len(results) == len(drives)
        return results

    return run


@pytest.mark.parametrize(
    ("product", "halves"),
    [
        ("Optane Memory H10", [H10_NAND, H10_OPTANE]),
        ("Optane Memory H10", both(H10_NAND, H10_OPTANE, model="", serial="")),
        ("Optane Memory H10", both(H10_NAND, H10_OPTANE, vendor=0, device=0, subsystem=0)),
        ("Optane Memory H10", [H10_NAND, replace(H10_OPTANE, model="", serial="")]),
        (
            "Optane Memory H10",
            [
                Drive(0, 0, 0, "H10 HBRPEKNX0202A NVMe INTEL 512GB", ""),
                Drive(0, 0, 0, "H10 HBRPEKNX0202AO NVMe INTEL 32GB", ""),
            ],
        ),
        ("Optane Memory H20", [H20_NAND, H20_OPTANE]),
        ("Optane Memory H20", with_stem("PHPG", H20_NAND, H20_OPTANE)),
        ("Emulated module", with_stem("TC", QEMU, QEMU)),
        ("Hybrid module", with_stem("NEW", ORDINARY, ORDINARY)),
    ],
)
def test_halves_pair_in_any_order_among_other_drives(recognise, product, halves):
    for drives in itertools.permutations([*halves, M10]):
        found = dict(zip(drives, recognise(*drives), strict=True))
        assert [vars(found[drive]) for drive in (*halves, M10)] == [
            {"product": product, "role": "nand", "partner": halves[1], "findings": {}},
            {"product": product, "role": "optane", "partner": halves[0], "findings": {}},
            {"product": "Optane Memory", "role": "optane", "partner": None, "findings": {}},
        ]


def test_two_cards_pair_by_serial_and_not_by_position(recognise):
    (nand_a, optane_a), (nand_b, optane_b) = with_stem("AAAA"), with_stem("AAAAB")
    partners = [drive.partner for drive in recognise(nand_a, optane_b, nand_b, optane_a)]
    assert partners == [optane_a, nand_b, optane_b, nand_a]


@pytest.mark.parametrize(
    "drives",
    [
        [],
        [ORDINARY],
        [QEMU, QEMU],
        [H20_NAND, H20_OPTANE, replace(H20_NAND, serial="OTHER")],
        [H10_NAND, H10_NAND, H10_OPTANE],
        both(H20_NAND, H20_OPTANE, model="", serial=""),
        with_stem("", ORDINARY, ORDINARY),
    ],
)
def test_nothing_is_guessed(recognise, drives):
    assert [(drive.partner, drive.findings) for drive in recognise(*drives)] == [(None, {})] * len(drives)


@pytest.mark.parametrize(
    ("drive", "name", "words"),
    [
        (H10_NAND, "nand-only", "Optane Memory H10 BTTE00000AAA512B-1: only the NAND half"),
        (H10_OPTANE, "optane-only", "Optane Memory H10 BTTE00000AAA512B-2: only the Optane half"),
        (H20_NAND, "nand-only", "Optane Memory H20 PHPG1: only the NAND half"),
        (replace(H10_OPTANE, model="", serial=""), "optane-only", "Optane Memory H10: only the Optane half"),
        (replace(QEMU, serial="S" * 18 + "-2"), "optane-only", "only the Optane half"),
    ],
)
def test_a_lone_half(recognise, drive, name, words):
    lone, other = recognise(drive, ORDINARY)
    assert list(lone.findings) == [name]
    assert words in lone.findings[name]
    assert "does not split x2+x2" in lone.findings[name]
    assert lone.findings[name].endswith("a slot that supports it")
    assert other.findings == {}


def test_a_lone_nand_half_whose_volume_had_a_cache_is_not_sent_to_another_slot(recognise):
    (lone,) = recognise(replace(H10_NAND, serial="S" * 18 + "-1", lacks_cache=True))
    assert lone.findings["nand-only"].endswith("run 'tiercache disable' for a plain disk")
    assert "slot" not in lone.findings["nand-only"]


@pytest.mark.parametrize("optane", [with_stem("ANOTHER")[1], replace(H20_OPTANE, serial=H10_OPTANE.serial)])
def test_halves_of_different_cards_are_each_alone(recognise, optane):
    assert [list(drive.findings) for drive in recognise(H10_NAND, optane)] == [["nand-only"], ["optane-only"]]


@pytest.mark.parametrize(
    ("drive", "expected"),
    [
        (replace(M10, link=(1, 3)), {"narrow-link": "x1 instead of x2. Switch off, then reseat"}),
        (replace(M10, link=(1, 3), port=(1, 3)), {"narrow-link": "x1 instead of x2, the slot's limit"}),
        (replace(M10, link=(2, 2), port=(4, 2)), {"slow-link": "Gen2 instead of Gen3, the slot's limit"}),
        (replace(M10, link=(1, 1)), {"narrow-link": "x1 instead of x2", "slow-link": "Gen1 instead of Gen3. Switch"}),
        (replace(M10, limit=(4, 3), port=(4, 4)), {}),
        (replace(M10, link=(0, 0)), {}),
        (replace(ORDINARY, link=(2, 3)), {"narrow-link": "NVMe drive S000-1: its link runs at x2 instead of x4"}),
        (replace(ORDINARY, link=(2, 2), port=(2, 2)), {}),
        (replace(ORDINARY, link=(1, 1), port=(0, 0)), {}),
        (replace(M10, used=99), {}),
        (replace(M10, used=100), {"worn-out": "at 100% of its rated life"}),
        (replace(M10, warning=0x09), {"critical-warning": "warning: few spare blocks, read-only. Back up"}),
        (replace(M10, warning=0x80), {"critical-warning": "a critical warning. Back up"}),
        (replace(M10, warning=0xFF), {"critical-warning": "backup power. Back up your data now"}),
        (replace(ORDINARY, rst=True), {"rst-volume": "Intel RST volume, which TierCache leaves alone"}),
    ],
)
def test_findings_of_one_drive(recognise, drive, expected):
    findings = recognise(drive)[0].findings
    assert findings.keys() == expected.keys()
    for name, words in expected.items():
        assert words in findings[name]


@pytest.mark.parametrize(("on_nand", "on_optane"), [(True, False), (False, True), (True, True)])
def test_rst_on_either_half_is_reported_once(recognise, on_nand, on_optane):
    drives = recognise(replace(H10_NAND, rst=on_nand), replace(H10_OPTANE, rst=on_optane))
    assert [list(drive.findings) for drive in drives] == [["rst-volume"], []]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (b"Intel Raid ISM Cfg Sig. ", "1"),
        (b"\0ntel Raid ISM Cfg Sig. ", "1"),
        (b"Intel Raid ISM Cfg Sig.\0", "0"),
        (b"I\0tel Raid ISM Cfg Sig. ", "0"),
        (bytes(24), "0"),
    ],
)
def test_rst_anchor(probe, block, expected):
    assert probe("anchor", data=block) == expected


@pytest.mark.parametrize(
    ("identity", "name", "setting"),
    [
        ("8086 9a0b 010400", "vmd", "turn off the VMD controller"),
        ("8086 09ab 088000", "vmd", "turn off the VMD controller"),
        ("8086 282a 010400", "rst-remapping", "set the SATA mode to AHCI"),
        ("8086 2922 010601", "none", ""),
        ("8086 0975 010802", "none", ""),
        ("1000 9a0b 010400", "none", ""),
    ],
)
def test_controllers_that_hide_drives(probe, identity, name, setting):
    output = probe("controller", *identity.split())
    assert output.startswith(f"|{name}=")
    assert setting in output


def config_space(*capabilities, status=0x10):
    """Each capability is (offset, ID, next). PCI Express ones have trained at x1 Gen2 of x16 Gen3."""
    space = bytearray(512)
    space[0x06], space[0x34] = status, capabilities[0][0]
    for offset, kind, following in capabilities:
        struct.pack_into("<BB", space, offset, kind, following)
        if kind == 0x10:
            struct.pack_into("<I2xH", space, offset + 0x0C, 0x0045C903, 0x3012)
    return bytes(space[:256])


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (config_space((0x40, 1, 0x53), (0x50, 5, 0x70), (0x70, 0x10, 0)), "x1 Gen2 of x16 Gen3"),
        (config_space((0xEC, 0x10, 0)), "x1 Gen2 of x16 Gen3"),
        (config_space((0xF0, 0x10, 0)), "x0 Gen0 of x0 Gen0"),
        (config_space((0x70, 0x10, 0), status=0), "x0 Gen0 of x0 Gen0"),
        (config_space((0x40, 1, 0x50), (0x50, 5, 0x40)), "x0 Gen0 of x0 Gen0"),
        (b"\xff" * 256, "x0 Gen0 of x0 Gen0"),
    ],
    ids=["third", "last-that-fits", "past-the-end", "no-list", "loop", "absent"],
)
def test_link_registers(probe, space, expected):
    assert probe("link", data=space) == expected
