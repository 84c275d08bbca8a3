"""Volumes on the running Linux system: their state, their mode, and keeping data warm."""
