"""Give a drive the model's speed. QEMU's throttle limits its rates; it has no latency, so nbdkit adds that."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from Bench.linux.model import Half
from Support import qmp
from tiercache import process
from tiercache.dev.vm import Drive, Vm
from tiercache.errors import TierCacheError


@dataclass(frozen=True)
class ModelledDrive:
    """Two throttles, since one cannot limit bytes both in total and by direction, over the image or its server."""

    plain: Drive
    half: Half

    @property
    def drive(self) -> Drive:
        """For the machine, which also needs `arguments`. It starts at the host's speed."""
        name = self.plain.name
        source = f"throttle-group={name}-each,file.driver=throttle,file.throttle-group={name}-both"
        return replace(
            self.plain, format="throttle", source=f"{source},file.node-name={name}-way,file.file={name}-quick"
        )

    @property
    def arguments(self) -> list[str]:
        """For QEMU."""
        name = self.plain.name
        nodes = [
            {"node-name": f"{name}-quick", "driver": "file", "filename": str(self.plain.path)},
            {"node-name": f"{name}-late", "driver": "nbd", "server": {"type": "unix", "path": str(self._socket)}},
        ]
        words = [word for group in self._limits for word in ("-object", f"throttle-group,id={group}")]
        # A flush must not wait for the host's own disk.
        return words + [
            word for node in nodes for word in ("-blockdev", json.dumps(node | {"cache": {"no-flush": True}}))
        ]

    def slow_down(self, vm: Vm, *, on: bool) -> None:
        """Switch between the model's speed and the host's."""
        name = self.plain.name
        for group, limits in self._limits.items():
            qmp.execute(vm, "qom-set", path=group, property="limits", value=limits if on else dict.fromkeys(limits, 0))
        way = {"driver": "throttle", "node-name": f"{name}-way", "throttle-group": f"{name}-both"}
        qmp.execute(vm, "blockdev-reopen", options=[way | {"file": f"{name}-late" if on else f"{name}-quick"}])

    @contextmanager
    def served(self) -> Iterator["ModelledDrive"]:
        """Run the server that delays each request."""
        ready = self.plain.path.with_suffix(".pid")
        command = [process.which("nbdkit", "nbdkit"), "--exit-with-parent", "--unix", self._socket, "--pidfile", ready]
        latencies = {"read": self.half.read.latency_us / 1e6, "write": self.half.write.latency_us / 1e6}
        if self.half.seeks:
            command += ["sh", Path(__file__).with_name("hard_drive.sh"), f"image={self.plain.path}"]
            command += [f"{way}={seconds}" for way, seconds in latencies.items()]
        else:
            command += ["--filter=delay", "file", self.plain.path]
            command += [f"delay-{way}={seconds * 1000:.0f}ms" for way, seconds in latencies.items()]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                while not ready.exists():
                    if server.poll() is not None:
                        raise TierCacheError(f"nbdkit did not start: {server.stderr.read()}")
                    time.sleep(0.05)
                yield self
            finally:
                server.kill()

    @property
    def _socket(self) -> Path:
        return self.plain.path.with_suffix(".socket")

    @property
    def _limits(self) -> dict[str, dict[str, float]]:
        read, write = self.half.read, self.half.write
        return {
            f"{self.plain.name}-each": {"bps-read": read.bytes_per_second, "bps-write": write.bytes_per_second},
            f"{self.plain.name}-both": {
                "bps-total": max(read.bytes_per_second, write.bytes_per_second),
                "iops-read": read.iops,
                "iops-write": write.iops,
            },
        }
