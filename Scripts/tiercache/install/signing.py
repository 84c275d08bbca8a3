"""Sign executables with the owner's Secure Boot key."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from tiercache import process
from tiercache.errors import TierCacheError


@dataclass(frozen=True)
class Signer:
    key: Path
    certificate: Path

    def sign(self, image: Path) -> bytes:
        """The signed image, once its signature has been checked against the certificate."""
        sbsign, sbverify = (process.which(name, "sbsigntool") for name in ("sbsign", "sbverify"))
        with tempfile.TemporaryDirectory() as scratch:
            signed = Path(scratch, image.name)
            try:
                process.run([sbsign, "--key", self.key, "--cert", self.certificate, "--output", signed, image])
                process.run([sbverify, "--cert", self.certificate, signed])
            except TierCacheError as error:
                raise TierCacheError(
                    f"Signing failed. {self.key} and {self.certificate} must be a matching pair of PEM files.\n{error}"
                ) from None
            return signed.read_bytes()
