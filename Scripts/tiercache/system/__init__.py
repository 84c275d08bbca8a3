"""The running system: its mounts, devices, EFI variables and files, and the client of `tiercache-disk`."""
