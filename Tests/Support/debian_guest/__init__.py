"""A real Debian for tests: built on the host, booted in QEMU and driven over its serial console."""

from Support.debian_guest.shell import Shell, boot
from Support.debian_guest.system import PASSPHRASE, Debian, Installation

__all__ = ["PASSPHRASE", "Debian", "Installation", "Shell", "boot"]
