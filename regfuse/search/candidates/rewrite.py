"""A set of rewritten functions, with an account of what was done to each."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from regfuse.passes.result import PassResult
from regfuse.search.options import PASSES
from regfuse.ssa.function import Function


class PassRun(NamedTuple):
    function: str
    pass_name: str
    outcome: PassResult


@dataclass
class Rewrite:
    functions: dict[str, Function] = field(default_factory=dict)  # only those that changed
    entries: list[PassRun] = field(default_factory=list)  # only ever added to
    _places: dict[str, list[int]] = field(default_factory=dict, compare=False)  # of entries, by function
    _indexed: int = field(default=0, compare=False)

    def record(self, function: Function, pass_name: str, outcome: PassResult) -> None:
        self.entries.append(PassRun(function.name, pass_name, outcome))
        if outcome.changed:
            self.functions[function.name] = function

    def then(self, *later: "Rewrite") -> "Rewrite":
        """This draft and those together. Of two versions of a function, the later one stands."""
        drafts = [self, *later]
        functions = {name: function for draft in drafts for name, function in draft.functions.items()}
        return Rewrite(functions, [entry for draft in drafts for entry in draft.entries])

    def about(self, names: Collection[str]) -> "Rewrite":
        """The part about these functions, at a cost that the rest of a large module doesn't raise."""
        for place in range(self._indexed, len(self.entries)):
            self._places.setdefault(self.entries[place].function, []).append(place)
        self._indexed = len(self.entries)
        places = sorted({place for name in names for place in self._places.get(name, ())})
        functions = {name: self.functions[name] for name in names if name in self.functions}
        return Rewrite(functions, [self.entries[place] for place in places])

    def applied(self, names: Iterable[str]) -> list[str]:
        meant = set(names)
        used = {
            e.pass_name for e in self.entries if e.function in meant and e.outcome.changed and e.outcome.done
        }
        return [name for name in PASSES if name in used]

    def remarks(self, kernel: str, names: Iterable[str], kept: bool = True) -> list[str]:
        meant = set(names)
        return [
            remark if name == kernel else f"in {name}: {remark}"
            for name, _, outcome in self.entries
            if name in meant
            for remark in [*(outcome.done if kept else []), *outcome.declined]
        ]
