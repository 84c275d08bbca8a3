"""What firmware says about a module's faults: on the console, in the shell and on the page."""

import os
import re

from Support import layered, setup_page
from Support.setup_page import leave_shell, records, tool, with_options
from Support.stock_firmware import STOCK
from Support.volume_shell import drives
from tiercache.dev.vm import module, new_image

SIZE = 16 << 20


def console(shell):
    return "\n".join(re.findall(r"TierCache: (.*)", shell.vm.output))


def problems(shell):
    return [row[:2] for row in records(shell).get("ProblemInfo", [])]


def test_only_the_nand_half(tmp_path):
    half = with_options(module(None, layered.copy("dirty", tmp_path).backing), "backing", bootindex=1)
    with setup_page.shell(half) as shell:
        # The boot manager saw that Driver Health has failed, and went on to the shell with no key pressed.
        assert re.search(
            r"Controller: TierCache slow drive\n +dirty: .* not started(.|\n)*UEFI Interactive", shell.vm.output
        )
        assert console(shell).count("TIERCACHE0001-1: only the NAND half is visible. Unless the card was moved") == 1
        assert problems(shell) == [["1", "nand-only"]]


def test_only_the_optane_half(tmp_path):
    with setup_page.shell(module(layered.copy("dirty", tmp_path).cache, None)) as shell:
        assert "TIERCACHE0001-2: only the Optane half is visible" in console(shell)
        assert problems(shell) == [["1", "optane-only"]]


def test_a_critical_warning_on_a_member_of_a_working_volume(tmp_path):
    pair = layered.copy("dirty", tmp_path)
    with setup_page.shell(
        drives(pair, cache={"device_options": "smart_critical_warning=4"}), topology="functions"
    ) as shell:
        assert "TIERCACHE0001-2: it reports a critical warning: reliability" in console(shell)
        assert "half" not in console(shell)
        assert problems(shell) == [["1", "critical-warning"]]
        assert [row[6:8] for row in records(shell)["DriveInfo"]] == [
            ["0000:01:00.0", "0000:00:1C.0"],
            ["0000:01:00.1", "0000:00:1C.0"],
        ]


def test_an_rst_volume_is_explained_on_request_and_left_alone(tmp_path):
    cache, backing = new_image(tmp_path / "cache.img", SIZE), new_image(tmp_path / "backing.img", SIZE)
    with backing.open("r+b") as image:
        os.pwrite(image.fileno(), b"\0ntel Raid ISM Cfg Sig. 1.3.00", SIZE - 1024)

    with setup_page.shell(module(cache, backing)) as shell:
        assert console(shell) == ""
        assert problems(shell) == [["1", "rst-volume"]]
        assert "No bcache volume was found" in tool(shell, "verify", 0xE)
        setup = leave_shell(shell)
        setup.open_page("No bcache volume was found")
        assert "it holds an Intel RST volume, which TierCache leaves alone" in setup.form
        assert setup_page.writes(shell.vm) == 0


def test_an_intel_module_with_bad_links_and_wear_beside_vmd_and_rst_mode(tmp_path):
    pair = layered.copy("dirty", tmp_path)
    expected = [
        "Optane Memory H10 TIERCACHE0001-1: its link runs at x1 instead of x2. Switch off, then reseat",
        "Optane Memory H10 TIERCACHE0001-2: its link runs at Gen1 instead of Gen3",
        "Optane Memory H10 TIERCACHE0001-2: it is worn out, at 104%",
        "set the SATA mode to AHCI",
        "turn off the VMD controller",
    ]

    with setup_page.shell(module(new_image(pair.cache, SIZE), pair.backing), ovmf=STOCK) as shell:
        shell.run("load -nc Disguise.efi")
        shell.run("load TierCacheDxe.efi TierCacheSetupDxe.efi")
        assert [words for words in expected if words not in console(shell)] == []
        assert problems(shell) == [
            ["1", "narrow-link"],
            ["1", "slow-link"],
            ["1", "worn-out"],
            ["", "rst-remapping"],
            ["", "vmd"],
        ]

        setup = leave_shell(shell)
        setup.open_page()
        setup.photograph("problems")
        seen = setup.scroll()
        assert [words for words in expected if words not in seen] == []
        setup.choose("Optane Memory H10", "TierCache Module")
        setup.photograph("module")
        seen = setup.scroll()
        assert "Root port 0000:00:1C.0 Link x1 Gen3, not x2 Gen3 Health no warning, 0% worn" in seen
        assert "Root port 0000:00:1C.2 Link x2 Gen1, not x2 Gen3 Health no warning, 104% worn" in seen
