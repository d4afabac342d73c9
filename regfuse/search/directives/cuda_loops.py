"""Applies loop policies to CUDA source. nvcc unrolls before there is any PTX, so it runs again, with pragmas.

A first build has the loops in question rolled, and shows their trip counts. A second has their factors.
A loop that nvcc doesn't unroll as it is asked is rolled again, and is left for regfuse's own pass.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from regfuse.passes.loops.marking import describe_policy, is_at
from regfuse.search.directives.cuda_build import SourceBuild
from regfuse.search.options import Options
from regfuse.ssa.values import LoopPolicy, Unroll
from regfuse.support.errors import InputError
from regfuse.support.remarks import warning
from regfuse.support.wording import listed
from regfuse.targets.nvidia.nvcc.loops import LoopStatement

Factors = Mapping[LoopStatement, str]  # what follows each one's `#pragma unroll`


class SourceLoops:
    """Chooses each loop's pragma. `build` has the result, and `refused` the loops that nvcc left alone."""

    def __init__(
        self, statements: Sequence[LoopStatement], options: Options, build: Callable[[Factors], SourceBuild]
    ) -> None:
        self._cap = cap = options.max_unroll
        self._named = _named(statements, options.loops)
        self._factors = dict.fromkeys(self._named, "1")
        # A bare `#pragma unroll` is what keeps an array in registers, so it stands where nvcc can obey it.
        for loop in (each for each in statements if cap and each not in self._named and each.factor != ""):
            self._factors[loop] = f"({loop.factor}) < {cap} ? ({loop.factor}) : {cap}" if loop.factor else "1"
        self._rolled = rolled = build(self._factors)
        for name in options.loops:
            if not any(is_at(loop.location, name) and rolled.functions_with(loop) for loop in self._named):
                raise _no_loop(name, filter(rolled.functions_with, statements))
        self._must_vanish = set[LoopStatement]()
        for loop in statements if cap else self._named:
            self._choose_factor(loop)
        self.build = build(self._factors)
        refused = [loop for loop in self._factors if self._is_refused(loop)]
        self._factors |= dict.fromkeys(refused, "1")
        self.build = build(self._factors)
        self.refused = {loop: self._named[loop] for loop in refused if loop in self._named}

    def remarks(self, function: str) -> list[str] | None:
        """What became of a function's loops. None if it has none of those that were given a pragma."""
        loops = [loop for loop in self._factors if function in self._rolled.functions_with(loop)]
        told = (self._remark(loop) for loop in loops if loop not in self.refused)
        return list(dict.fromkeys(filter(None, told))) if loops else None

    def _choose_factor(self, loop: LoopStatement) -> None:
        policy, cap, most = self._named.get(loop), self._cap, self._most_trips(loop)
        if policy is Unroll.ROLLED or not self._rolled.loops[loop] or (loop.factor and not policy):
            return
        if isinstance(policy, int):
            self._factors[loop] = str(min(policy, cap or policy))
        elif most and (policy or loop.factor == ""):
            self._factors[loop] = str(min(most, cap or most))
        elif most and cap and most <= cap:
            del self._factors[loop]
        elif most or cap == 1:
            self._factors[loop] = "1"
        else:  # nvcc may know a count that its PTX no longer shows
            self._factors[loop] = str(cap or "")
            self._must_vanish.add(loop)

    def _most_trips(self, loop: LoopStatement) -> int | None:
        trips = self._rolled.trips(loop)
        return max(filter(None, trips)) if trips and all(trips) else None

    def _is_refused(self, loop: LoopStatement) -> bool:
        """nvcc lowers a factor that would make much code, and may ignore one, without a word."""
        if loop in self._must_vanish or not self.build.loops[loop]:
            return bool(self.build.loops[loop])
        if loop not in self._named or (factor := int(self._factors[loop])) == 1:
            return False
        if not (most := self._most_trips(loop)):
            return not self.build.is_marked_rolled(loop)
        left = filter(None, self.build.trips(loop))
        return factor >= most or any(trips > max(most // factor, most % factor) for trips in left)

    def _remark(self, loop: LoopStatement) -> str | None:
        subject, policy = f"the loop at {loop.location}", self._named.get(loop)
        factor, capped = self._factors[loop], f"to keep within the cap of {self._cap}"
        if policy and policy is not Unroll.ROLLED and not self._rolled.loops[loop]:
            return warning(f"{subject} is not unrolled: no loop in nvcc's PTX has its lines")
        if policy is not Unroll.ROLLED and not self.build.loops[loop]:
            return f"{subject} is unrolled fully" if policy else None
        if not factor.isdigit():
            is_within = loop.factor and loop.factor.isdigit() and int(loop.factor) <= (self._cap or 0)
            return None if is_within else f"{subject} has its factor limited, {capped}"
        given = Unroll.ROLLED if factor == "1" else int(factor)
        if policy != given:
            return f"{subject} {describe_policy(given)}, {capped}"
        outranked = ", in place of its tag" if loop.factor not in (None, factor) else ""
        return f"{subject} {describe_policy(given)}{outranked}"


def _named(
    statements: Sequence[LoopStatement], policies: Mapping[str, LoopPolicy]
) -> dict[LoopStatement, LoopPolicy]:
    found = {}
    for loop in statements:
        named = {name: policy for name, policy in policies.items() if is_at(loop.location, name)}
        if len(set(named.values())) > 1:
            cause = f"{' and '.join(named)} give the loop at {loop.location} different policies"
            raise InputError(cause, "Keep one of them.")
        if named:
            found[loop] = next(iter(named.values()))
    return found


def _no_loop(name: str, loops: Iterable[LoopStatement]) -> InputError:
    known = listed((str(loop.location) for loop in loops), most=12)
    remedy = f"The loops here are {known}." if known else "No loop is left in this source."
    return InputError(f"there is no loop {name}", remedy)
