"""What a build depends on besides its source and its compiler. Every cache of builds is keyed by this."""

from dataclasses import dataclass

from regfuse.support.version import __version__


@dataclass(frozen=True, kw_only=True)
class TileLangSettings:
    always: bool
    effort: str

    @property
    def key(self) -> str:
        return f"{__version__}-{'always' if self.always else 'better'}-{self.effort}"
