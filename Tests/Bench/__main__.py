"""Run benchmark suites, and write their figures and plots to Build/Bench."""

import argparse
import sys

from Bench import plots, suites
from tiercache import paths, process
from tiercache.errors import TierCacheError


def main() -> int:
    """A missed target is a result. Only a suite that could not measure is a failure."""
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="a suite, or a folder of them (default: all)")
    parser.add_argument("--list", action="store_true", help="name the suites")
    arguments = parser.parse_args()

    known = suites.find()
    folder = paths.build_dir() / "Bench"
    failed = []
    for name in suites.choose(known, arguments.suites):
        if arguments.list:
            print(f"{name:28}{known[name].__doc__.splitlines()[0]}")
            continue
        process.progress(f"Measuring {name}")
        try:
            report = known[name].run()
        except TierCacheError as error:
            print(f"bench: {name}: {error}", file=sys.stderr)
            failed.append(name)
            continue
        folder.mkdir(parents=True, exist_ok=True)
        print(f"\n{report.table()}\n\nWrote {suites.record(name, report, folder)}\n", flush=True)
        for plot in report.plots:
            plots.draw(plot, folder)
    if failed:
        raise TierCacheError(f"could not measure {', '.join(failed)}")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TierCacheError as error:
        sys.exit(f"bench: {error}")
