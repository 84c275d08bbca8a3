"""Volumes on the running Linux system: their state, and keeping chosen files on the fast drive."""
