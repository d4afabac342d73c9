"""Replays a host's launch in another process, so that builds can be timed without touching its memory."""
