"""The error for a launch that can't be timed."""

from regfuse.support.errors import CannotRunError


class CannotTimeError(CannotRunError):
    """The launch can't be replayed, or its results can't be compared. Nothing is wrong with the kernel."""
