"""Bundle the sources that an installed copy builds on first use. The rest is in pyproject.toml."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

BUNDLED = ("Conf", "Platform", "TierCachePkg")


class BuildWithSources(build_py):
    def run(self) -> None:
        package = Path(self.build_lib, "tiercache")
        # A file left from an earlier build would be shipped, and a command module would even be run.
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        for folder in BUNDLED:
            shutil.copytree(folder, package / "_source" / folder, ignore=shutil.ignore_patterns("__pycache__"))


setup(cmdclass={"build_py": BuildWithSources})
