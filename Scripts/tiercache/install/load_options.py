"""The load options that make firmware run our files."""

import ssl
from collections.abc import Collection

from tiercache.errors import TierCacheError
from tiercache.install import esp, variables
from tiercache.install.signing import Signer
from tiercache.install.variables import Partition, load_option


def require_loadable(signer: Signer | None) -> None:
    """Refuse to install what this machine's firmware would not load."""
    variables.require_available()
    if not variables.secure_boot():
        return
    if signer is None:
        raise TierCacheError(
            "Secure Boot is on, and firmware would refuse an unsigned driver. "
            "Give --key and --cert of a key in db, or turn Secure Boot off."
        )
    pem = signer.certificate.read_text(errors="replace")
    try:
        certificate = ssl.PEM_cert_to_DER_cert(pem[pem.index(ssl.PEM_HEADER) :])
    except ValueError:
        raise TierCacheError(f"{signer.certificate} is not a certificate in PEM form.") from None
    if certificate not in variables.read("db", variables.IMAGE_SECURITY):
        raise TierCacheError(
            f"{signer.certificate} is not in Secure Boot's db, so firmware would refuse the driver. "
            "Enrol it in firmware setup first. A Machine Owner Key is not enough."
        )


def install(partition: Partition, files: Collection[str]) -> None:
    # Firmware has connected the drives to find this file, and must offer them to the new driver.
    drivers = [load_option("TierCache", partition, esp.DRIVER, reconnect=True)]
    if esp.SETUP_PAGE in files:
        drivers.append(load_option("TierCache setup", partition, esp.SETUP_PAGE))
    variables.replace_ours("Driver", drivers)
    variables.replace_ours("Boot", [load_option("TierCache fallback", partition, esp.FALLBACK)])


def installed() -> bool:
    return bool(variables.ours("Driver") or variables.ours("Boot"))


def uninstall() -> None:
    variables.replace_ours("Boot", [])
    variables.replace_ours("Driver", [])
