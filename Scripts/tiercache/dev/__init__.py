"""Building EDK II, downloads, QEMU and the demo. An installed package needs these only for `demo` and `run`."""
