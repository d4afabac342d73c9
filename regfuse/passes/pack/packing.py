"""Packs small integers that are live together into bitfields of one register.

`tags` settles what the user promised, `webs` finds what could share a register, `words` chooses what
will, and `rewrite` emits the code.
"""

from dataclasses import dataclass
from functools import partial

from regfuse.analysis.manager import Analyses
from regfuse.passes.loops.rotation import rotate_loops
from regfuse.passes.pack import remarks
from regfuse.passes.pack.allocation import Word, words_for_everything, words_for_pressure, words_for_tags
from regfuse.passes.pack.conversion_sinking import sink_conversions
from regfuse.passes.pack.rewrite import WordRewriter
from regfuse.passes.pack.tags import resolve_tags
from regfuse.passes.pack.webs import awaits_unrolling, find_webs
from regfuse.passes.result import PassResult
from regfuse.passes.translation_validation import TranslationValidator, run_validated
from regfuse.proof.claims import Checker
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks


@dataclass(frozen=True, kw_only=True)
class Pack:
    """Tagged groups are always packed."""

    force: bool = False  # pack whatever can be, gain or not
    relief: int = 0  # otherwise, how many registers to free where pressure peaks

    def run(self, function: Function, machine: Machine, checker: Checker | None = None) -> PassResult:
        return run_validated(partial(self._pack, machine), function, checker)

    def _pack(
        self, machine: Machine, function: Function, scrutiny: TranslationValidator | None
    ) -> PassResult:
        outcome = PassResult()
        remove_unreachable_blocks(function)
        analyses = Analyses(function)
        spared = {block for loop in analyses.rounding_sensitive_loops for block in loop.blocks}
        spared.update(loop.header for loop in analyses.flow.loops if awaits_unrolling(loop))
        rotate_loops(function, spared)
        analyses = Analyses(function)
        if sink_conversions(analyses):
            remove_dead_values(function)
            analyses = Analyses(function)
        analyses, tags = resolve_tags(analyses, outcome)
        if not (tags or self.force or self.relief):
            return outcome
        webs = find_webs(analyses, machine, tags)
        words = words_for_tags([web for web in webs if web.tag], machine)
        untagged = [web for web in webs if not (web.tag or web.endangers or web.steers)]
        if self.force:
            words += words_for_everything(untagged, machine)
        elif self.relief:
            words += words_for_pressure(untagged, words, analyses, machine, self.relief)

        chosen = {n: word for n, word in enumerate(words) if not (scrutiny and n in scrutiny.refused)}
        kept = list(chosen.values())
        outcome.done += remarks.on_words(analyses, kept)
        outcome.words += (remarks.layout_of(analyses, word) for word in kept)
        outcome.declined += remarks.on_unpacked_tags(analyses, tags, webs)
        if self.force or self.relief:
            outcome.declined += remarks.on_leftovers(analyses, webs, words, self.force)
        if chosen:
            _rewrite(analyses, machine, chosen, scrutiny)
            outcome.changed = True
        return outcome


def _rewrite(
    analyses: Analyses, machine: Machine, words: dict[int, Word], scrutiny: TranslationValidator | None
) -> None:
    examination = scrutiny and scrutiny.begin_check(analyses, analyses.ranges)
    rewriter = WordRewriter(analyses, machine, list(words.values()))
    rewriter.emit()
    if scrutiny and examination:
        proofs = examination.of_words(rewriter.claims)
        for number, word in words.items():
            scrutiny.record(number, remarks.title_of(analyses, word), proofs[rewriter.variables[word]])
    rewriter.finish()
