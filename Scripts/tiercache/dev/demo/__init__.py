"""The demonstration, whose installed system also serves `tiercache run` and the tests."""

from tiercache.dev.demo.checks import expect_recovery, slow_drive_boots
from tiercache.dev.demo.installation import Installation, Options, install

__all__ = ["Installation", "Options", "expect_recovery", "install", "slow_drive_boots"]
