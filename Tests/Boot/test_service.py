"""The service outlives drives that fail under a mounted volume, and tells the owner."""

import json
import time

import pytest

from Support import service_rig
from Support.initramfs_rig import NONE, STALE

soak = pytest.mark.soak

DETACH = "tiercache-disk detach --backing /dev/$slow"
ATTACH = "tiercache-disk attach --backing /dev/$slow --cache /dev/$fast"
WRITEBACK = "tiercache-disk set-mode $volume writeback"
HOLD_DIRTY_DATA = f"{WRITEBACK}; echo 0 >$bcache/writeback_running"
SECTORS = 8192


@pytest.fixture(scope="module", params=["6.1", pytest.param("6.12", marks=soak), pytest.param("newest", marks=soak)])
def guest(request, tmp_path_factory):
    with service_rig.start(tmp_path_factory.mktemp("service"), request.param) as started:
        yield started


def remove(drive):
    return f"echo 1 >/sys/block/${drive}/device/device/remove"


def test_one_bad_sector_is_ridden_out_and_more_retire_the_cache_until_the_owner_attaches_it(rig):
    rig.write("file", SECTORS)
    rig.cache("file")
    rig.fast.spoil("file", 100)
    rig.run("for try in $(seq 30); do dd if=/mnt/file of=/dev/null bs=16k count=4 iflag=direct status=none; done")
    assert "nothing was lost" in rig.text("alert cache-errors; cat /run/motd.d/tiercache-alerts")
    assert (rig.reads_whole("file"), rig.is_attached(), rig.cache_errors()) == (True, True, 31)
    assert "failing" in rig.run(WRITEBACK, check=False).output

    # The kernel names at most ten failed sectors in five seconds.
    time.sleep(5)
    for sector in range(1500, SECTORS, 1500):
        rig.fast.spoil("file", sector)
    assert rig.reads_whole("file")
    assert "retired" in rig.text("alert cache-lost; idle")
    assert (rig.is_attached(), rig.on_disk(), rig.alerts()) == (False, (NONE, False), ["cache-lost"])
    assert rig.fast.places("<file ") == []
    assert rig.reads_whole("file")

    rig.restart()
    assert "retired" in rig.text("alert cache-lost")
    assert not rig.is_attached()
    rig.fast.heal()
    rig.run(ATTACH)
    assert (rig.is_attached(), rig.on_disk(), rig.alerts()) == (True, (STALE, True), [])
    assert rig.text("ls /run/motd.d /var/lib/tiercache/service/alerts | grep -c cache- || true") == "0"
    assert rig.reads_whole("file")


@soak
@pytest.mark.parametrize("spoilt", [False, True])
def test_only_a_cache_without_errors_is_warm_after_a_restart(rig, spoilt):
    rig.write("file", 512)
    rig.cache("file")
    if spoilt:
        rig.fast.spoil("file", 100)
    assert rig.reads_whole("file")
    if spoilt:
        rig.run("alert cache-errors")
    rig.restart()
    assert (rig.sectors_from_slow_drive("file") >= 512) == spoilt
    assert rig.alerts() == (["cache-errors"] if spoilt else [])
    rig.run("tiercache-disk dismiss")
    rig.restart()
    assert rig.alerts() == []


@soak
def test_a_cache_that_fails_a_write_is_given_up_for_good(rig):
    rig.write("file", 512)
    rig.fast.refuses_writes = True
    rig.run("echo 0 >$bcache/sequential_cutoff; dd if=/run/file of=$volume bs=16k seek=1600 oflag=direct || true")
    rig.run("alert cache-lost; idle")
    assert (rig.is_attached(), rig.on_disk(), rig.reads_whole("file")) == (False, (NONE, False), True)
    rig.fast.heal()
    rig.restart()
    assert (rig.is_attached(), rig.reads_whole("file")) == (False, True)


@soak
def test_a_bad_sector_under_data_that_was_once_dirty_costs_nothing(rig):
    """Linux does not journal its write-back, so a warm start would find that data dirty again."""
    rig.run(HOLD_DIRTY_DATA)
    rig.write("file", 512)
    rig.run("tiercache-disk set-mode $volume writethrough")
    rig.restart()
    rig.fast.spoil("file", 100)
    assert (rig.setting("dirty_data"), rig.reads_whole("file")) == ("0.0k", True)


@pytest.fixture(params=["6.1", "6.12", "newest"])
def rig_whose_cache_vanished(request, tmp_path):
    """Linux's allocator thread can crash on a cache that has failed. Only a restart frees that drive."""
    for _ in range(6):
        with service_rig.start(tmp_path, request.param) as rig:
            rig.reset()
            rig.run(SEEN)
            rig.write("file", 512)
            rig.cache("file")
            rig.run(f"{remove('fast')}; alert cache-lost; sleep 1")
            if "bch_prio_write" not in rig.text("dmesg"):
                yield rig
                return
    pytest.fail("Linux crashed in every try.")


@soak
def test_a_vanished_cache_is_erased_when_it_is_named_and_meanwhile_a_luks_change_is_told(rig_whose_cache_vanished):
    rig = rig_whose_cache_vanished
    rig.run(write_header("new"))
    assert "was not erased" in rig.text("alert cache-keys")
    assert "name its drive with --cache" in rig.text(f"{DETACH} --dry-run")
    rig.run("echo 1 >/sys/bus/pci/rescan; await '[ $(ls /dev/nvme*n1 | wc -l) = 2 ]'")
    assert rig.fast.places("<file ")
    rig.run(f"{DETACH} --cache /dev/$fast; idle")
    assert (rig.fast.places("<file "), rig.alerts(), rig.on_disk()) == ([], [], (NONE, False))


def sectors_on_slow_drive(rig, name):
    return len(rig.slow.places(f"<{name} "))


def test_all_but_an_unreadable_dirty_sector_reaches_the_slow_drive(rig):
    rig.run(HOLD_DIRTY_DATA)
    rig.write("file", 2048)
    rig.fast.spoil("file", 1001)
    rig.run("echo 1 >$bcache/writeback_running")
    told = rig.text("alert unreadable; idle")
    assert told.startswith("512 bytes of /dev/bcache")
    assert "Everything else is on the slow drive" in told
    assert (sectors_on_slow_drive(rig, "file"), rig.slow.places("<file 1001>")) == (2047, [])
    (place,) = rig.slow.places("<file 1000>")
    assert rig.text("cat /var/lib/tiercache/service/unreadable/*") == f"{place + 512 - service_rig.DATA_OFFSET} 512"
    assert (rig.mode(), rig.alerts()) == ("writethrough", ["cache-mode", "unreadable"])

    errors = rig.cache_errors()
    rig.write("later", 64)
    time.sleep(2)
    assert (rig.cache_errors(), sectors_on_slow_drive(rig, "later")) == (errors, 64)
    # A try a second, and the search. A spin makes thousands.
    assert errors < 200

    refusal = rig.run("tiercache-disk set-mode $volume writethrough", check=False)
    assert (refusal.exit_code, "cannot read" in refusal.output) == (1, True)
    assert rig.cache_errors() - errors < 200

    assert json.loads(rig.text(f"{DETACH} --discard-dirty --json 2>/dev/null"))["changed"]
    assert (rig.on_disk(), rig.alerts()) == ((NONE, False), ["data-lost"])
    assert rig.text("dd if=/mnt/file bs=16k iflag=direct status=none | grep -ac '<file '") == "2047"


@soak
def test_unreadable_dirty_data_outlasts_a_restart_and_is_not_given_up_unasked(rig):
    rig.run(HOLD_DIRTY_DATA)
    rig.write("file", 2048)
    for sector in range(3, 2048, 100):
        rig.fast.spoil("file", sector)
    rig.stop_service()
    rig.run("echo 0 >$bcache/writeback_delay; echo 1 >$bcache/writeback_running")
    rig.run("await '[ $(cat $bcache/io_errors) -gt 70 ]'; echo 1 >$bcache/writeback_delay")
    rig.restart()
    assert rig.text("alert unreadable; idle").startswith(f"{21 * 512} bytes")
    assert sectors_on_slow_drive(rig, "file") == 2048 - 21
    assert (rig.run(DETACH, check=False).exit_code, rig.is_attached()) == (1, True)

    rig.fast.heal()
    rig.run(DETACH)
    assert (sectors_on_slow_drive(rig, "file"), rig.reads_whole("file"), rig.alerts()) == (2048, True, [])


def test_a_slow_drive_that_vanishes_is_reported_and_no_write_back_is(rig):
    rig.run(HOLD_DIRTY_DATA)
    rig.write("file", 512)
    result = rig.run(f"{remove('slow')}; tiercache-disk set-mode $volume writethrough", check=False)
    assert (result.exit_code, "lost its slow drive" in result.output) == (1, True)
    assert "Keep the fast drive as it is" in rig.text("alert backing-lost")
    rig.restart()
    rig.run("await '! ls /run/tiercache/alerts/*.backing-lost 2>/dev/null'")
    assert rig.reads_whole("file")


@soak
def test_write_back_to_a_slow_drive_that_fails_writes_rests_and_is_not_called_done(rig):
    rig.run(HOLD_DIRTY_DATA)
    # More extents than one batch, so that Linux retries with no delay.
    rig.run(
        "for n in $(seq 0 2 1300); do dd if=/dev/zero of=$volume bs=4k seek=$((6200 + n)) count=1 oflag=direct; done"
    )
    rig.slow.refuses_writes = True
    rig.run("echo 1 >$bcache/writeback_running; alert backing-errors; await 'grep -q 0 $bcache/writeback_running'")
    time.sleep(2)
    failures = rig.slow.failures
    time.sleep(2)
    assert rig.slow.failures == failures
    result = rig.run("tiercache-disk set-mode $volume writethrough", check=False)
    assert (result.exit_code, "still dirty" in result.output, rig.setting("io_disable")) == (1, True, "0")
    rig.slow.heal()
    rig.run("tiercache-disk set-mode $volume writethrough")
    assert rig.setting("state") == "clean"


@pytest.mark.parametrize(
    ("drive", "bits", "mode", "alerts"),
    [
        ("fast", 0x4, "writethrough", ["cache-health", "cache-mode"]),
        pytest.param("fast", 0x2, "writeback", ["cache-health"], marks=soak),
        pytest.param("fast", 0x8, "writethrough", ["cache-health", "cache-lost", "cache-mode"], marks=soak),
        pytest.param("slow", 0x1, "writeback", ["backing-health"], marks=soak),
    ],
    ids=["unreliable", "hot", "read-only", "slow-drive"],
)
def test_a_critical_warning_is_told_and_ends_writeback_mode(rig, drive, bits, mode, alerts):
    rig.stop_service()
    rig.run(HOLD_DIRTY_DATA)
    rig.write("file", 512)
    rig.warn(drive, bits)
    rig.start_service()
    rig.run("; ".join(f"alert {topic}" for topic in alerts) + "; idle")
    assert (rig.mode(), rig.alerts()) == (mode, alerts)
    assert sectors_on_slow_drive(rig, "file") == (0 if mode == "writeback" else 512)


def test_an_ata_drive_gives_its_smart_status(guest):
    health = json.loads(guest.text("tiercache-disk health /dev/disk/sata"))
    assert (health["critical_warning"], health["wear_percent"]) == (False, None)


def write_header(key):
    """ext4 leaves its first KiB to others."""
    header = f"printf 'LUKS\\272\\276<key {key}>' | dd of=$volume bs=512 oflag=direct conv=sync status=none"
    return f"[ -e /run/tiercache/writeback/$slow ] || echo 0 >$bcache/sequential_cutoff; {header}"


ORDERS = "/var/lib/tiercache/service/erasing"
OLD_SET = "old=$(readlink $bcache/cache)"
NEW_SET = f"""await '[ -e $bcache/cache ] && [ $(readlink $bcache/cache) != $old ] && [ -z "$(ls {ORDERS})" ]'; idle"""
SEEN = "await 'ls /var/lib/tiercache/service/headers/* >/dev/null 2>&1'"


@pytest.mark.parametrize("mode", ["writeback", pytest.param("writethrough", marks=soak)])
def test_an_old_luks_header_does_not_live_on_in_the_cache(rig, mode):
    rig.run(f"{SEEN}; tiercache-disk set-mode $volume {mode}")
    rig.write("file", 512)
    rig.stop_service()
    rig.run(f"{write_header('old')}; {write_header('new')}")
    assert rig.fast.places("<key old>")
    old = rig.text("readlink $bcache/cache")
    rig.start_service()
    rig.run(f"old={old}; {NEW_SET}")
    assert (rig.fast.places("<key old>"), rig.mode(), rig.alerts()) == ([], mode, [])

    rig.run(f"{OLD_SET}; {write_header('newer')}; {NEW_SET}")
    assert (rig.fast.places("<key new>"), rig.mode(), rig.reads_whole("file")) == ([], mode, True)


@soak
def test_an_erase_that_was_cut_off_goes_on_at_the_next_boot(rig):
    rig.run(SEEN)
    rig.write("file", 512)
    rig.run(f"{write_header('new')}; await '[ ! -e $bcache/cache ]'; killall -9 tiercache-disk")
    assert not rig.is_attached()
    rig.restart()
    rig.run(f"old=none; {NEW_SET}")
    assert (rig.alerts(), rig.on_disk(), rig.reads_whole("file")) == ([], (STALE, True), True)


@soak
def test_a_volume_without_a_changed_header_keeps_its_cache(rig):
    rig.run(SEEN)
    before = rig.text("readlink $bcache/cache")
    rig.run("dd if=/dev/zero of=$volume bs=512 count=1 oflag=direct")
    time.sleep(4)
    assert rig.text("idle; readlink $bcache/cache") == before


def test_detach_and_attach_need_no_stop_and_leave_a_cache_that_is_warm_after_a_restart(rig):
    rig.run(HOLD_DIRTY_DATA)
    rig.write("file", 512)
    assert "already cached" in rig.text(f"{ATTACH} --dry-run")
    assert "Take the cache" in rig.text(f"{DETACH} --dry-run")
    assert sectors_on_slow_drive(rig, "file") == 0
    rig.run(DETACH)
    assert (sectors_on_slow_drive(rig, "file"), rig.fast.places("<file "), rig.on_disk()) == (512, [], (NONE, False))
    assert "has no cache" in rig.text(f"{DETACH} --dry-run")

    rig.run(ATTACH)
    rig.write("other", 512)
    rig.cache("other")
    assert (rig.mode(), rig.on_disk(), rig.alerts()) == ("writethrough", (STALE, True), [])
    rig.restart()
    assert rig.sectors_from_slow_drive("other") < 512
    assert rig.reads_whole("file")
