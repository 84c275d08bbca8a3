"""Build, run and manage TierCache volumes."""

__version__ = "0.4.0"
