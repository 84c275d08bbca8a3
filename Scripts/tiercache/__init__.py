"""Build, run and manage TierCache volumes."""

__version__ = "0.1.0"
