"""A made-up machine whose root is on a running volume, with vda as the slow drive and vdb as the fast one."""

from Support.fake_host import FakeHost

BACKING = "sys/devices/block/vda/bcache"
SET = "sys/fs/bcache/set"


def stat(read=0, written=0):
    """A block device's counts, from bytes."""
    return f"0 0 {read // 512} 0 0 0 {written // 512} 0 0 0 0"


def running_volume(root, monkeypatch):
    machine = FakeHost(root, monkeypatch)
    machine.cache_the_root()
    for name, sectors in (("vda", 1 << 30), ("vdb", 1 << 16)):
        machine.write(f"sys/devices/block/{machine.block(name)}/size", str(sectors))
    files = {
        "sys/devices/block/bcache0/size": str(1 << 30),
        **{f"sys/devices/block/{name}/stat": stat() for name in ("vda", "vdb", "bcache0")},
        "sys/devices/block/bcache0/inflight": "0 0",
        "sys/devices/block/vdb/bcache/io_errors": "0",
        "sys/devices/block/vda/device/model": "Slow drive  ",
        "sys/devices/block/vdb/bcache/priority_stats": "Unused:\t\t59%\n",
        f"{BACKING}/backing_dev_name": "vda",
        f"{BACKING}/backing_dev_uuid": "00010203-0405-0607-0809-0a0b0c0d0e0f",
        f"{BACKING}/cache_mode": "[writethrough] writeback writearound none",
        f"{BACKING}/state": "clean",
        f"{BACKING}/running": "1",
        f"{BACKING}/label": "sys\x1btem",
        f"{BACKING}/dirty_data": "1.5M",
        f"{BACKING}/stats_total/cache_hits": "70",
        f"{BACKING}/stats_total/cache_bypass_hits": "5",
        f"{BACKING}/stats_total/cache_bypass_misses": "25",
        f"{SET}/congested_read_threshold_us": "2000",
        f"{SET}/congested_write_threshold_us": "20000",
        "dev/bcache0": "",
        "dev/vda": "",
        "run/tiercache/released": "",
    }
    for name, content in files.items():
        machine.write(name, content)
    machine.link("sys/devices/block/bcache0/bcache", BACKING)
    machine.link(f"{BACKING}/dev", "sys/devices/block/bcache0")
    machine.link(f"{BACKING}/cache", SET)
    machine.link(f"{SET}/cache0", "sys/devices/block/vdb/bcache")
    return machine
