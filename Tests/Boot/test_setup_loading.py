"""The page and the tool on firmware that was built without them."""

import re

import pytest

from Support import layered, setup_page
from Support.setup_page import leave_shell, tool
from Support.stock_firmware import STOCK
from Support.volume_shell import drives

NO_DRIVER = 0x13


def unload(shell, name):
    handle = re.search(rf"^\s*(\w+):.*{name}", shell.run("dh -p LoadedImage"), re.MULTILINE)
    assert "Success" in shell.run(f"unload -n {handle[1]}")


@pytest.mark.soak
def test_the_boot_driver_comes_and_goes_under_its_clients(tmp_path):
    with setup_page.shell(drives(layered.copy("dirty", tmp_path)), ovmf=STOCK) as shell:
        assert "is not loaded" in tool(shell, "list", NO_DRIVER)
        assert "Success" in shell.run("load -nc TierCacheSetupDxe.efi")
        assert "Already started" in shell.run("load -nc TierCacheSetupDxe.efi")
        unload(shell, "TierCacheSetupDxe")
        assert "Success" in shell.run("load -nc TierCacheSetupDxe.efi")
        shell.run("load -nc TierCacheDxe.efi")
        assert "dirty: ready, cached" in tool(shell, "list")

        setup = leave_shell(shell)
        setup.open_page("dirty: ready, cached")
        setup.back_to(shell)
        unload(shell, "TierCacheDxe")
        tool(shell, "detach 1 -y", NO_DRIVER)
        setup = leave_shell(shell)
        setup.open_page("is not loaded")
        setup.photograph("no-driver")


def test_driver_options_with_the_page_first(tmp_path):
    pair = layered.copy("dirty", tmp_path)
    with setup_page.shell(drives(pair), ovmf=STOCK, reboot=True) as shell:
        for position, name in enumerate(("TierCacheSetupDxe", "TierCacheDxe")):
            shell.run(f'bcfg driver add {position} {name}.efi "{name}"')
        shell.vm.send("reset\r")
        shell.vm.expect("to skip")
        shell.vm.send(" ")
        shell.vm.expect("Shell> ")

        setup = leave_shell(shell)
        setup.open_page()
        setup.choose("dirty: ready, cached", "Last reconstruction")
        setup.choose("Write back and detach", "Type DETACH")
        setup.type_word("DETACH")
        setup.dismiss("Detached.", "dirty: ready, no cache")

    assert pair.backing.read_bytes()[layered.DATA_OFFSET :] == pair.reading.read_bytes()
