"""Options of the commands that put the driver somewhere."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from tiercache.errors import TierCacheError

if TYPE_CHECKING:
    from tiercache.install.signing import Signer


def add_setup_page(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-setup-page", dest="setup_page", action="store_false", help="leave out the firmware setup page"
    )


def add_signing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--key", type=Path, metavar="FILE", help="sign with this private key (PEM), for Secure Boot")
    parser.add_argument("--cert", type=Path, metavar="FILE", help="the key's certificate (PEM), which must be in db")


def signer(arguments: argparse.Namespace) -> Signer | None:
    from tiercache.install.signing import Signer

    if bool(arguments.key) != bool(arguments.cert):
        raise TierCacheError("Signing needs both --key and --cert.")
    return Signer(arguments.key, arguments.cert) if arguments.key else None
