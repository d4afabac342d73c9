"""A choice: the rewrite that each kernel of a module gets. Every search strategy returns one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from regfuse.search.candidates.rewrite import Rewrite
from regfuse.search.results import CandidateRecord


@dataclass(frozen=True, kw_only=True)
class Choice:
    owned: Mapping[str, Rewrite]  # by kernel, of the functions that only it reaches
    shared: Rewrite  # of the functions that several kernels reach
    remarks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by kernel, on why it was chosen
    attempts: Mapping[str, tuple[CandidateRecord, ...]] = field(default_factory=dict)  # by kernel

    def with_rewrites(self, owned: Mapping[str, Rewrite]) -> "Choice":
        return replace(self, owned={**self.owned, **owned})

    def with_remarks(self, remarks: Mapping[str, Iterable[str]]) -> "Choice":
        added = {kernel: (*self.remarks.get(kernel, ()), *more) for kernel, more in remarks.items()}
        return replace(self, remarks={**self.remarks, **added})
