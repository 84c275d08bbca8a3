"""A fault of stock bcache that our readers must avoid: a read that overtakes a write which passes the cache by."""

import random

import pytest

from Judge import rig as rigs
from Judge import steering
from Judge.drives import Pace
from Judge.rig import CURRENT
from Judge.workloads import Sectors

pytestmark = pytest.mark.soak

WRITE = "dd if=/run/new of=$volume bs=128k seek=8 oflag=direct conv=notrunc status=none"
READ = "dd if=$volume bs=4k skip=256 count=1 iflag=direct status=none"
UNDER_WAY = "await grep -q '1$' $slow/inflight"


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def rig(tmp_path_factory, request):
    with rigs.start(tmp_path_factory.mktemp("judge"), request.param) as started:
        steering.install(started)
        started.run("head -c 131072 /dev/urandom >/run/new; head -c 4096 /run/new >/run/start")
        yield started


@pytest.mark.parametrize(
    ("cutoff", "stays_old"),
    [(4 << 20, False), (1, False), (64 << 10, True)],
    ids=["both are admitted", "both pass by", "only the write passes by"],
)
def test_old_bytes_stay_cached_only_if_the_write_alone_passes_by(rig, cutoff, stays_old):
    with rig.record(rig.new_state(Sectors(), CURRENT), random.Random(1)) as run:
        run.start("first start")
        run.recording.log.pace = Pace(slow=(2, 2))
        rig.run(f"echo {cutoff} >$slow/bcache/sequential_cutoff; {WRITE} & {UNDER_WAY} && {READ} >/dev/null && wait")
        assert rig.run(f"{READ} | cmp -s /run/start", check=False).exit_code == int(stays_old)


@pytest.mark.parametrize(
    "arrangement",
    ["true", "set_mode writearound", "mkdir -p /etc/tiercache && touch /etc/tiercache/no-steering"],
    ids=["a stream", "writearound mode", "without steering"],
)
def test_the_look_for_a_luks_header_leaves_no_old_bytes(rig, arrangement):
    """The service reads the start of the volume two seconds after a new block device appears in /dev."""
    cutoff = "$slow/bcache/sequential_cutoff"
    write = "dd if=/run/new of=$volume bs=128k oflag=direct conv=notrunc status=none"
    read = "dd if=$volume bs=4k count=1 iflag=direct status=none"
    with rig.record(rig.new_state(Sectors(), CURRENT), random.Random(1)) as run:
        run.start("first start")
        try:
            rig.run(f"{arrangement} && echo 65536 >{cutoff} && serve_and_settle")
            run.recording.log.pace = Pace(slow=(6, 6))
            rig.run(f"{write} & writer=$!; {UNDER_WAY}; before=$(reads)")
            rig.run(f"mknod /dev/event b 7 99 && await has_read $before && {UNDER_WAY} && wait $writer")
            rig.run(f"{read} | cmp /run/start")
            rig.run(f"await grep -qx 64.0k {cutoff}")
        finally:
            rig.run("kill_service; $tool stand-down; rm -rf /etc/tiercache /dev/event")


def test_only_a_new_block_device_makes_the_service_read_the_volume(rig):
    def reads_after(command):
        return rig.run(f"{command} && sleep 4 && reads").output

    rig.power_on(rig.new_state(Sectors(), CURRENT))
    try:
        before = reads_after("start fast slow && serve")
        assert reads_after("mknod /dev/mouse c 13 99") == before
        assert reads_after("mknod /dev/event b 7 99") != before
    finally:
        rig.run("kill_service; $tool stand-down; rm -f /dev/mouse /dev/event")
