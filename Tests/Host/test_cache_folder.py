"""The keyed cache that all checkouts share."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tiercache.dev import cache


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TIERCACHE_CACHE_DIR", str(tmp_path / "cache"))


def test_rivals_make_an_entry_once():
    made = []

    def make(folder):
        made.append(folder)
        time.sleep(0.1)
        (folder / "result").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: (cache.cached("entry", [1], make) / "result").read_text(), range(4)))
    assert results == ["whole"] * 4
    assert len(made) == 1


def test_failed_attempt_is_never_served():
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached("entry", [], fail)
    folder = cache.cached("entry", [], lambda folder: (folder / "whole").touch())
    assert (folder / "whole").exists()
    assert not (folder / "half").exists()


def test_key_follows_contents_and_names_but_not_place(tmp_path):
    one = tmp_path / "one"
    one.mkdir()
    (one / "a").write_text("x")
    other = shutil.copytree(one, tmp_path / "other")
    keys = [cache.digest([one])]
    assert cache.digest([other]) == keys[0]
    (other / "a").write_text("y")
    keys.append(cache.digest([other]))
    (other / "a").rename(other / "b")
    keys.append(cache.digest([other]))
    assert len({*keys, cache.digest(["ab", "c"]), cache.digest(["a", "bc"])}) == 5
