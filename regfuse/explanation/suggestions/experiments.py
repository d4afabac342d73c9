"""Compiles a kernel with one thing changed at a time, so that no advice rests on a guess."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from regfuse.explanation.findings.function import FunctionFindings
from regfuse.explanation.findings.loops import MatchedLoop
from regfuse.explanation.model import KernelExplanation, SourceLoop, Suggestion
from regfuse.explanation.suggestions.rerolling import reroll
from regfuse.explanation.suggestions.syntax import SuggestionSyntax
from regfuse.formats.program import Program
from regfuse.passes.budget import Budget
from regfuse.passes.loops.marking import has_name
from regfuse.search.candidates.evaluator import Evaluator
from regfuse.search.candidates.pass_manager import PassManager
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.candidates.rewrite import Rewrite
from regfuse.search.options import Options
from regfuse.search.summary import figures_of
from regfuse.ssa.values import LoopPolicy, Unroll
from regfuse.support.cores import usable_cores
from regfuse.support.errors import RegfuseError
from regfuse.support.processes import threads
from regfuse.targets.backend import Resources

LOOPS_AT_EFFORT = {"low": 1, "normal": 4, "high": 12}
# A pragma alone moves the count of instructions by a few. Another copy of the body moves it by more.
_LEAST_INSTRUCTIONS, _LEAST_SHARE_OF_BODY = 8, 0.25

_Variant = Callable[[], tuple[Program, Rewrite]]


@dataclass(frozen=True, kw_only=True)
class _Experiment:
    what: str
    variant: _Variant
    in_source: str | None
    command: str | None = None
    caveat: str | None = None
    tests_unrolling_of: str | None = None  # the loop, if only the back end can have unrolled it


@dataclass(frozen=True, kw_only=True)
class Experiments:
    """Variants of one kernel: a loop rolled, a loop unrolled to free an array, and a register budget."""

    evaluator: Evaluator
    passes_for: Callable[[Options], PassManager]
    has_every_loop: bool
    kernel: KernelExplanation
    by_function: Sequence[FunctionFindings]
    syntax: SuggestionSyntax

    def run(self) -> KernelExplanation:
        """The kernel, with the variants that gained as its suggestions and the others as rejected."""
        kernel, model = self.kernel, self.evaluator.cost_models[self.kernel.name]
        start = self.evaluator.resources(self.evaluator.passes.start)[kernel.name]
        most = LOOPS_AT_EFFORT[self.evaluator.passes.options.effort]
        experiments = [*islice(chain(self._on_arrays(), self._on_loops()), most), *self._on_budget(start)]
        with threads(usable_cores()) as pool:
            results = list(pool.map(self._measure, (each.variant for each in experiments)))
        control = (experiments and self._control()) or start
        loops, gains, rest = (
            {loop.name: loop for loop in kernel.loops},
            list[Suggestion](),
            list[Suggestion](),
        )
        for experiment, used in zip(experiments, results, strict=True):
            if not used:
                continue
            if name := experiment.tests_unrolling_of:
                loops[name] = _with_evidence(loops[name], control, used)
            change = Suggestion(
                what=experiment.what,
                before=figures_of(model, start),
                after=figures_of(model, used),
                in_source=experiment.in_source,
                command=experiment.command,
                caveat=experiment.caveat,
            )
            is_smaller = _needs(used) < min(_needs(start), _needs(control))
            (gains if is_smaller and not model.losses(start, used) else rest).append(change)
        return replace(kernel, loops=tuple(loops.values()), suggestions=tuple(gains), rejected=tuple(rest))

    def _measure(self, variant: _Variant) -> Resources | None:
        try:
            program, rewrite = variant()
        except RegfuseError:  # such as a loop that can't be unrolled; there is then no advice to give
            return None
        (built,) = self.evaluator.builder.try_all([program.write(rewrite.functions)])
        return None if isinstance(built, Exception) else built.build.kernels[self.kernel.name]

    def _control(self) -> Resources | None:
        """The build to compare with: a shader that was only read and written compiles differently already."""
        functions = {
            findings.analyses.function.name: findings.analyses.function for findings in self.by_function
        }
        rewrite = Rewrite(functions).then(_as_requested(self.evaluator.passes))
        return self._measure(self._given(rewrite)) if self.syntax.is_shader else None

    def _on_arrays(self) -> Iterator[_Experiment]:
        for array in (array for array in self.kernel.arrays if array.in_local_memory and array.indices):
            names = list(dict.fromkeys(index.loop or "" for index in array.indices))
            if all(name and self._has_option(name) for name in names):
                yield _Experiment(
                    what=f"{' and '.join(names)} unrolled fully, for {array.name}",
                    variant=partial(self._by_option, names, Unroll.FULL),
                    in_source=self.syntax.unrolled,
                    command=self.syntax.command(*(f"--loop={name}=full" for name in names)),
                )

    def _on_loops(self) -> Iterator[_Experiment]:
        """What is unrolled fully is beyond reach in optimized IR and in PTX."""
        for loop in sorted(self.kernel.loops, key=self._priority):
            is_whole = loop.in_ir == "rolled"
            if is_whole and loop.marked_rolled:
                continue
            rolled = partial(
                _Experiment,
                what=f"{loop.name} rolled",
                in_source=self.syntax.rolled,
                tests_unrolling_of=loop.name if is_whole else None,
            )
            if (is_whole or self.has_every_loop) and self._has_option(loop.name):
                variant = partial(self._by_option, [loop.name], Unroll.ROLLED)
                yield rolled(variant=variant, command=self.syntax.command(f"--loop={loop.name}=rolled"))
            elif rewrite := self._rolled_in_place(loop.name):
                caveat = f"measured with the {loop.copies} copies cut back to the first"
                yield rolled(variant=self._given(rewrite), caveat=None if is_whole else caveat)

    def _priority(self, loop: SourceLoop) -> tuple[int, ...]:
        """Lowest first. Back ends unroll inner loops; rolling one that indexes an array seldom pays."""
        around = self.kernel.peak.loops if self.kernel.peak else ()
        if loop.name not in around:
            return (4,)
        depth, left = around.index(loop.name), [name for name in around if self._found(name)[1].in_ir]
        if loop.in_ir == "rolled":
            return 1 if loop.name == left[-1] else 3, -depth
        return 0 if loop.in_ir == "unrolled" else 2, depth

    def _on_budget(self, start: Resources) -> Iterator[_Experiment]:
        name, passes = self.kernel.name, self.evaluator.passes
        model = self.evaluator.cost_models[name]
        for registers in [] if start.spill_bytes else model.lower_budgets(start)[:1]:
            rewrite = passes.run(Pipeline.of(Budget(registers=registers)), passes.scope.owned[name])
            if "budget" in rewrite.applied([name]):
                waves = model.occupancy(replace(start, registers=registers, waves=None)).warps
                yield _Experiment(
                    what=f"a budget of {registers} registers",
                    variant=self._given(passes.module_rewrite(passes.start.with_rewrites({name: rewrite}))),
                    in_source=self.syntax.budget(registers, waves),
                )

    def _found(self, name: str) -> tuple[FunctionFindings, MatchedLoop]:
        return next((each, each.loops.found[name]) for each in self.by_function if name in each.loops.found)

    def _has_option(self, name: str) -> bool:
        """Whether --loop takes this name. A label of the optimized IR means nothing in the input."""
        if self.has_every_loop:
            return not name.startswith("%")
        return all(has_name(loop, name) for loop in self._found(name)[1].in_ir)

    def _given(self, rewrite: Rewrite) -> _Variant:
        return lambda: (self.evaluator.passes.program, rewrite)

    def _by_option(self, names: list[str], policy: LoopPolicy) -> tuple[Program, Rewrite]:
        loops = dict.fromkeys(names, policy)
        passes = self.passes_for(replace(self.evaluator.passes.options, kernel=self.kernel.name, loops=loops))
        return passes.program, _as_requested(passes)

    def _rolled_in_place(self, name: str) -> Rewrite | None:
        (findings, found), passes = self._found(name), self.evaluator.passes
        function, rewrite = findings.analyses.function, _as_requested(passes)
        # If tags have rewritten it, the two builds would differ in more than this loop.
        is_as_given = passes.program.functions.get(function.name) is function
        if not (found.in_ir and is_as_given) or rewrite.applied([function.name]):
            return None
        copy = function.copy()
        for loop in found.in_ir:
            header, factor = (
                copy.blocks[function.blocks.index(loop.header)],
                findings.loops.factor(found, loop),
            )
            if factor > 1 and not reroll(copy, header, factor):
                return None
            header.set_policy(Unroll.ROLLED)
        return rewrite.then(Rewrite({function.name: copy}))


def _as_requested(passes: PassManager) -> Rewrite:
    return passes.module_rewrite(passes.start)


def _needs(used: Resources) -> tuple[int, int, int]:
    return used.spill_bytes, used.stack_bytes, used.registers


def _with_evidence(loop: SourceLoop, control: Resources, rolled: Resources) -> SourceLoop:
    if not control.instructions:
        return loop
    least = max(_LEAST_INSTRUCTIONS, _LEAST_SHARE_OF_BODY * loop.operations)
    return replace(
        loop,
        back_end_unrolls=abs(control.instructions - rolled.instructions) >= least,
        instructions_if_rolled=(control.instructions, rolled.instructions),
    )
