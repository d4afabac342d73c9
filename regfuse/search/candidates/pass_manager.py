"""The module as it stands in a search, in parts that can be exchanged: each kernel's, and the shared."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial

from regfuse.formats.program import Program
from regfuse.passes.checks import refuse_trusted_widths
from regfuse.proof.claims import Checker, Proof
from regfuse.search.candidates.pipeline import Pass, Pipeline, family, groundwork, required, run_step
from regfuse.search.candidates.rewrite import Rewrite
from regfuse.search.directives.apply import PreparedModule
from regfuse.search.directives.assumptions import Assumptions
from regfuse.search.options import Options
from regfuse.search.results import Attempt
from regfuse.search.scope import Scope
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine


class _WrittenOnce:
    """A search writes each draft to see whether it is new, and again to build it."""

    def __init__(self, program: Program, has_one_kernel: bool) -> None:
        self._program = program
        self._has_one_kernel = has_one_kernel
        self._texts: dict[frozenset[Function], bytes] = {}

    @property
    def functions(self) -> Mapping[str, Function]:
        return self._program.functions

    def write(self, rewritten: Mapping[str, Function]) -> bytes:
        if (key := frozenset(rewritten.values())) not in self._texts:
            self._texts[key] = self._program.write(rewritten)
        return self._texts[key]

    def excerpt(self, rewritten: Mapping[str, Function]) -> bytes:
        """A lone kernel's candidate is built just as it is, so writing all of it now is no waste."""
        return self.write(rewritten) if self._has_one_kernel else self._program.excerpt(rewritten)


class PassManager:
    def __init__(
        self,
        requested: PreparedModule,
        scope: Scope,
        options: Options,
        stated: Assumptions,
        machine: Machine,
        checker: Checker | None,
    ) -> None:
        self.requested = requested
        self.program: Program = _WrittenOnce(requested.program, len(scope.kernels) == 1)
        self.scope = scope
        self.options = options
        self.stated = stated
        self._machine, self._checker = machine, checker
        # Recipes mostly start alike, so what each step makes of each function is kept, and never edited.
        self._results: dict[tuple[Function, bool, Pass], Rewrite] = {}
        self._checked = cache(lambda f: stated.checked(f, requested.program.functions[f.name]))
        self.owned = {kernel: self.modest(Pipeline(), names) for kernel, names in scope.owned.items()}
        self.shared = self.modest(Pipeline(), scope.shared_within)
        self.notes: dict[str, list[str]] = {kernel: [] for kernel in scope.kernels}
        self.attempts: dict[str, list[Attempt]] = {kernel: [] for kernel in scope.kernels}

    def apply(self, recipe: Pipeline, names: Iterable[str]) -> Rewrite:
        """What is required, and then the recipe. A function that changes carries what the user has stated."""
        return Rewrite().then(*(self._run(name, recipe, informed=True) for name in names))

    def modest(self, recipe: Pipeline, names: Iterable[str]) -> Rewrite:
        """The same, but leaving out what was stated wherever the rewrites turn out the same without it."""
        choose, original = self.stated.only_if_needed, self.requested.function
        return Rewrite().then(*(choose(original(name), partial(self._run, name, recipe)) for name in names))

    def effective(self, recipe: Pipeline, names: Collection[str]) -> Pipeline:
        """The steps of the recipe that change something. They alone give the same result."""

        def changes(count: int) -> bool:
            drafts = (self._run(name, Pipeline(recipe.steps[:count]), informed=True) for name in names)
            return any(draft.entries[-1].outcome.changed for draft in drafts)

        return Pipeline(tuple(step for count, step in enumerate(recipe.steps, 1) if changes(count)))

    def groundwork(self, names: Collection[str]) -> Pipeline:
        recipe = groundwork(map(self.requested.function, names)).allowed_by(self.options)
        return self.effective(recipe, names)

    def draft(self, owned: Mapping[str, Rewrite] | None = None, shared: Rewrite | None = None) -> Rewrite:
        """The whole module, as it is to be written."""
        draft = self.requested.draft.then(shared or self.shared, *{**self.owned, **(owned or {})}.values())
        return Rewrite({name: self._checked(f) for name, f in draft.functions.items()}, draft.entries)

    def refuse_unchecked_widths(self) -> None:
        """Where nothing can trap, only `trust` lets an output rely on a width that isn't proved."""
        if not (self.options.trust or self._machine.can_trap):
            for function in self.draft().functions.values():
                refuse_trusted_widths(function)

    def proofs_tried(self, names: Collection[str]) -> list[Proof]:
        entries = (entry for draft in self._results.values() for entry in draft.entries)
        return [proof for entry in entries if entry.function in names for proof in entry.outcome.proofs]

    def draft_about(self, names: Collection[str]) -> Rewrite:
        """The part of `draft`, and of the history before it, that is about these functions."""
        parts = self.requested.history, self.requested.draft, self.shared
        owned = (self.owned[kernel] for kernel in self.scope.owners(names))
        return Rewrite().then(*(part.about(names) for part in (*parts, *owned)))

    def _run(self, name: str, recipe: Pipeline, informed: bool) -> Rewrite:
        start, draft = self.requested.function(name), Rewrite()
        for step in (*required(self.options, start), *recipe.steps):
            before = draft.functions.get(name, start)
            if (before, informed, step) not in self._results:
                is_first = informed and before is start
                function, result = self.stated.working_copy(start) if is_first else before.copy(), Rewrite()
                result.record(function, family(step), run_step(step, function, self._machine, self._checker))
                self._results[before, informed, step] = result
            draft = draft.then(self._results[before, informed, step])
        return draft
