"""Turning caching on and off. `tiercache-disk` checks and writes the disks; this package checks the system."""
