"""The demo's bootable pair, installed once and kept in the cache folder."""

from dataclasses import replace
from pathlib import Path

from tiercache import process
from tiercache.dev import cache
from tiercache.dev.demo import installation
from tiercache.dev.vm import kernels

_DEMO = Path(installation.__file__).parent


class DemoPair(installation.Installation):
    def copy_to(self, folder: Path) -> "DemoPair":
        """A copy that may be written to."""
        process.run(["cp", "--sparse=always", "--reflink=auto", self.cache, self.backing, folder])
        return replace(self, cache=folder / self.cache.name, backing=folder / self.backing.name)


def shared(options: installation.Options = installation.DEFAULTS) -> DemoPair:
    """Other tests use the same images: boot them as a snapshot, or copy them."""

    def make(folder: Path) -> None:
        made = installation.install(folder / "cache.img", folder / "backing.img", options)
        (folder / "fsynced.txt").write_text("\n".join(made.fsynced))

    recipe = [*sorted(_DEMO.glob("*.sh")), _DEMO / "payload.py", _DEMO / "installation.py"]
    folder = cache.cached("demo", [repr(options), kernels.get().release, *recipe], make)
    fsynced = tuple((folder / "fsynced.txt").read_text().split())
    return DemoPair(folder / "cache.img", folder / "backing.img", fsynced, options)
