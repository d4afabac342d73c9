"""Whether regfuse is enabled in this process, and how. Every cache that holds a kernel is keyed by this."""

from dataclasses import dataclass
from functools import cached_property

from regfuse.support.version import __version__

# Triton saves a kernel's metadata beside it. Under this name, that says what regfuse did or has yet to do.
METADATA_FIELD = "regfuse"
AWAITS_TUNING = "unchanged until a launch has been timed"
PTXAS_FIELD = "regfuse_ptxas"  # Inductor's pool may use another than the process that tunes


@dataclass(frozen=True, kw_only=True)
class TritonSettings:
    tune: bool
    effort: str

    @cached_property
    def key(self) -> str:
        return f"-regfuse-{__version__}-{'tune' if self.tune else 'shortlist'}-{self.effort}"


_current: TritonSettings | None = None


def current() -> TritonSettings | None:
    return _current


def set_current(settings: TritonSettings | None) -> None:
    global _current
    _current = settings
