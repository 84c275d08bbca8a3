"""Benchmarks of the firmware half."""
