"""Benchmarks. A suite is a module in one of the folders here that defines `run() -> Report`."""
