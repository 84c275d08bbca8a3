"""An image for a USB stick that loads the driver and boots a cached volume."""

from pathlib import Path

from tiercache.install import esp, places
from tiercache.install.signing import Signer
from tiercache.system import files

_GPT_ROOM_MIB = 2


def write(image: Path, signer: Signer | None, *, setup_page: bool) -> None:
    """Create the image. If that fails, no file is left."""
    files.require_new(image)
    contents = esp.contents(signer, setup_page=setup_page)
    with image.open("xb") as file:
        file.truncate((esp.SIZE_MIB + _GPT_ROOM_MIB) << 20)
    try:
        with places.plan_partitioning(image, contents, esp_only=True) as partitioning:
            partitioning.run()
    except BaseException:
        image.unlink()
        raise
