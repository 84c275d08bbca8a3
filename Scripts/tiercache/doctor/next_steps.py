"""What to do next about the drives. A command is proposed only after its own checks have passed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from tiercache.convert import jobs, scan
from tiercache.errors import TierCacheError
from tiercache.setup import forward, pair, record
from tiercache.system import users
from tiercache.system.disktool_json import Drive
from tiercache.volume import pending, sysfs

_JOB_FOR: dict[str, jobs.Kind] = {"gpt": "enable", "blank": "create", "backing": "attach"}


@dataclass(frozen=True)
class Step:
    """With a command, the message leads up to it. Without one, it says why there is none."""

    topic: Literal["request", "repair", "setup", "nothing"]
    message: str
    command: str | None = None
    # The slow drive that it is about.
    backing: Drive | None = None
    # Makes the command's checks, which can take seconds.
    check: Callable[[], object] | None = None

    @cached_property
    def refusal(self) -> str | None:
        """Why the command would refuse now. It is then not proposed."""
        try:
            if self.check:
                self.check()
        except (TierCacheError, OSError) as error:
            return str(error)
        return None

    @property
    def proposed(self) -> str | None:
        return None if self.refusal else self.command

    def sentence(self) -> str:
        if self.refusal:
            then = f"The command is then `{self.command}`."
            return f"{self.message}, this has to be dealt with first: {self.refusal}\n{then}"
        return f"{self.message}, run `{self.command}`." if self.command else self.message


def _drives(fast: Drive | None, slow: Drive) -> list[str]:
    return [*(["--cache", fast["path"]] if fast else []), "--backing", slow["path"]]


def _job(kind: jobs.Kind, fast: Drive | None, slow: Drive, purpose: str) -> Step:
    request = jobs.Request(kind, Path(slow["path"]), Path(fast["path"]) if fast else None)
    topic: Literal["setup", "repair"] = "setup" if kind in ("enable", "create") else "repair"
    return Step(topic, purpose, users.command(kind, *_drives(fast, slow)), slow, partial(jobs.plan, request))


def _check_setup(fast: Drive, slow: Drive) -> None:
    with forward.plan(pair.Pair(fast, slow), record.load()):
        return


def _cache(fast: Drive, slow: Drive, *, images: bool) -> Step:
    purpose = f"To cache {slow['path']} with {fast['path']}"
    if images:
        return _job(_JOB_FOR[slow["holds"]], fast, slow, purpose)
    topic: Literal["setup", "repair"] = "repair" if slow["holds"] == "backing" else "setup"
    return Step(topic, purpose, users.command("setup", *_drives(fast, slow)), slow, partial(_check_setup, fast, slow))


def _for_volume(slow: Drive, found: scan.Report, *, images: bool) -> Step:
    path, caches = slow["path"], scan.caches_of(slow, found)
    running = [] if images else [each for each in sysfs.volumes() if str(each.backing.disk.node) == path]
    # Linux can have a cache that lies on none of the drives directly, as on LVM.
    attached = next((str(each.cache.node) for each in running if each.cache), None)
    if len(caches) > 1 and not attached:
        names = " and ".join(each["path"] for each in caches)
        return Step("repair", f"{names} all claim to be the cache of {path}. Unplug the copy.", None, slow)
    if caches and scan.is_failing(caches[0]):
        return _job("disable", caches[0], slow, f"{caches[0]['path']} is failing. To make {path} a plain disk")
    if caches and running and not attached:
        return _job("attach", caches[0], slow, f"{path} runs without its cache. To format the cache afresh")
    if attached or caches:
        stopped = "but Linux has not started the volume. If it tried, `dmesg` says why it failed"
        state = "so there is nothing to do for it" if attached or images else stopped
        return Step("nothing", f"{path} is cached by {attached or caches[0]['path']}, {state}.", None, slow)
    for fast, candidate in scan.candidates(found):
        if candidate is slow and scan.obstacle(fast, slow, found) is None:
            return _cache(fast, slow, images=images)
    purpose = f"The fast drive of {path} was not found. If it is dead, then to make {path} a plain disk"
    return _job("disable", None, slow, purpose)


def _mend(slow: Drive, found: scan.Report) -> Step:
    caches = scan.caches_of(slow, found)
    purpose = f"A partition table was written over the volume on {slow['path']}. To bring the volume back"
    return _job("mend", caches[0] if len(caches) == 1 else None, slow, purpose)


def _choices(found: scan.Report) -> list[tuple[Drive, Drive]]:
    """Among three drives or more, one empty drive could cache any larger one."""
    free = [drive for drive in found["drives"] if not drive["removable"] and not drive["members"]]
    empty = sorted((drive for drive in free if drive["holds"] == "blank"), key=lambda drive: drive["size"])
    return [(fast, slow) for fast in empty[:1] for slow in free if slow["size"] > fast["size"]]


def _for_pairs(found: scan.Report, *, images: bool) -> Iterator[Step]:
    for fast, slow in scan.candidates(found) or _choices(found):
        if scan.set_uuids(slow, "backing") or slow["holds"] == "overwritten":
            continue
        if obstacle := scan.obstacle(fast, slow, found):
            yield Step("nothing", f"{slow['path']} cannot be cached with {fast['path']}: {obstacle}.")
        else:
            yield _cache(fast, slow, images=images)


def _why_none(found: scan.Report, *, images: bool) -> str:
    if len(found["drives"]) < 2:
        return "Nothing is proposed, because a volume needs two drives, a fast and a slow one."
    command = "enable" if images else "setup"
    return (
        "Nothing is proposed, because no drive is clearly free to be the fast one, which would be erased. "
        f"If you know which to use, give `tiercache {command}` the two drives with --cache and --backing."
    )


def find(found: scan.Report, *, images: bool = False) -> list[Step]:
    """At least one step, with the most pressing first. `setup` takes no images, so they get the job itself."""
    if found["request"]:
        return [Step("request", pending.describe(found["request"]))]
    if not users.is_root() and any(drive["holds"] == "unreadable" for drive in found["drives"]):
        return [Step("nothing", "Nothing is proposed, because only root can read the drives. Try again with sudo.")]
    steps = [_mend(drive, found) for drive in found["drives"] if drive["holds"] == "overwritten"]
    steps += [_for_volume(drive, found, images=images) for drive in found["drives"] if scan.set_uuids(drive, "backing")]
    steps += _for_pairs(found, images=images)
    steps.sort(key=lambda step: (("repair", "setup", "nothing").index(step.topic), step.command is None))
    return steps or [Step("nothing", _why_none(found, images=images))]
