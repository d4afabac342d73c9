"""Replays a host's launch in another process, so that builds can be timed without touching its memory."""

from regfuse.support.errors import CannotRunError


class CannotTimeError(CannotRunError):
    """The launch can't be replayed, or its results can't be compared. Nothing is wrong with the kernel."""
