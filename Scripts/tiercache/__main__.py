"""Entry point for `python -m tiercache`."""

import sys

from tiercache.cli import main

sys.exit(main())
