"""Failures that the user can act on."""


class TierCacheError(Exception):
    """An expected failure. Its message gives the cause and the way forward, and is shown without a traceback."""

    def __init__(self, message: str, *, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code
