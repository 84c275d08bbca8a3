"""A small guest for the initramfs's tool. A test file that needs another one defines `guest` itself."""

import pytest

from Support import initramfs_rig


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with initramfs_rig.start(tmp_path_factory.mktemp("rig")) as rig:
        yield rig


@pytest.fixture
def rig(guest):
    guest.reset()
    return guest
