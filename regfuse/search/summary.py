"""Gathers what was done to a kernel, and to the functions that it calls, into its report."""

from dataclasses import replace

from regfuse.search.candidates.pass_manager import PassManager
from regfuse.search.cost_model.model import CostModel
from regfuse.search.proofs import remarks_on, reported
from regfuse.search.results import Account, Attempt, Figures, KernelReport
from regfuse.search.scope import Scope
from regfuse.support.wording import listed
from regfuse.targets.backend import Resources

_USUAL_MOST_REGISTERS = 256


def summarize(
    plan: PassManager, given_scope: Scope, kernel: str, arch: str, closing_remarks: list[str]
) -> KernelReport:
    # A function that was rewritten and then inlined is known only to the scope of the input.
    names = [*given_scope.reached[kernel], *plan.scope.reached[kernel]]
    draft = plan.draft_about(names)
    remarks = [*draft.remarks(kernel, names), *plan.notes[kernel], *_on_spared(plan), *closing_remarks]
    words = (word for entry in draft.entries for word in entry.outcome.words)
    proofs = None
    if plan.options.prove:
        kept = (proof for entry in draft.entries for proof in entry.outcome.proofs)
        proofs = reported(kept, plan.proofs_tried(names), plan.options)
        remarks += remarks_on(proofs)
    return KernelReport(
        name=kernel,
        arch=arch,
        applied=tuple(draft.applied(names)),
        remarks=tuple(dict.fromkeys(remarks)),
        proofs=proofs,
        account=Account(attempts=tuple(plan.attempts[kernel]), words=tuple(words)),
    )


def attempt_of(recipe: object, judge: CostModel, start: Resources, used: Resources) -> Attempt:
    return Attempt(
        recipe=str(recipe),
        figures=figures_of(judge, used),
        instructions=used.instructions,
        losses=tuple(judge.losses(start, used)),
    )


def occupancy_steps(judge: CostModel, used: Resources) -> tuple[tuple[int, float], ...]:
    """The most registers at each occupancy, with all else as in this build."""
    counts = range(1, max(_USUAL_MOST_REGISTERS, used.registers) + 1)
    largest = {judge.occupancy(replace(used, registers=n, waves=None)).fraction: n for n in counts}
    return tuple((count, fraction) for fraction, count in largest.items() if fraction)


def figures_of(judge: CostModel, used: Resources) -> Figures:
    occupancy, is_amd = judge.occupancy(used), used.waves is not None
    return Figures(
        registers=used.registers,
        spill_bytes=used.spill_bytes,
        stack_bytes=used.stack_bytes,
        shared_bytes=used.shared_bytes,
        occupancy=occupancy.fraction,
        limited_by=occupancy.limited_by,
        barriers=None if is_amd else used.barriers,
        scalar_registers=used.scalar_registers,
        scalar_spill_bytes=used.scalar_spill_bytes if is_amd else None,
        waves=used.waves,
    )


def _on_spared(plan: PassManager) -> list[str]:
    if spared := plan.scope.spared:
        return [
            f"nothing is packed or moved in {listed(spared)}, even where tagged, because other kernels would "
            "change too: leave out --kernel"
        ]
    return []
