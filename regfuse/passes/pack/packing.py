"""Packs small integers that are live together into bitfields of one register.

    i = 0 ; j = 0 ; ... ; j += 1 ; use i    =>    w = 0 ; ... ; w += 1 << 4 ; use w & 15

Tagged groups are always packed. Uniform values and flags have registers of their own, so otherwise they are
packed only when forced, or when those registers run out.
"""

from dataclasses import dataclass
from functools import partial

from regfuse.analysis.manager import Analyses
from regfuse.analysis.recomputable import recomputable
from regfuse.passes.loops.rotation import rotate_loops
from regfuse.passes.pack import remarks
from regfuse.passes.pack.allocation import Word, words_for_everything, words_for_pressure, words_for_tags
from regfuse.passes.pack.conversion_sinking import sink_conversions
from regfuse.passes.pack.rewrite import WordRewriter
from regfuse.passes.pack.tags import resolve_tags
from regfuse.passes.pack.webs import awaits_unrolling, find_webs
from regfuse.passes.pack.widening_sinking import sink_widenings
from regfuse.passes.result import PassResult
from regfuse.passes.translation_validation import TranslationValidator, run_validated
from regfuse.proof.claims import Checker
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks


@dataclass(frozen=True, kw_only=True)
class Pack:
    force: bool = False  # pack whatever can be, gain or not
    registers_to_free: int = 0  # otherwise, where pressure peaks

    def run(self, function: Function, machine: Machine, checker: Checker | None = None) -> PassResult:
        return run_validated(partial(self._pack, machine), function, checker)

    def _pack(
        self, machine: Machine, function: Function, validator: TranslationValidator | None
    ) -> PassResult:
        result = PassResult()
        analyses = _canonicalize(function)
        is_wanted, goal = self.force or self.registers_to_free, 0
        if self.registers_to_free and not self.force:
            goal = int(analyses.pressure(machine).total.max()) - self.registers_to_free
        if sunk := is_wanted and sink_widenings(analyses, machine, goal):
            analyses, result.changed = Analyses(function), True
            result.done.append(remarks.on_widenings(sunk))
        analyses, tags = resolve_tags(analyses, result)
        if not (tags or is_wanted):
            return result
        webs = find_webs(analyses, machine, tags)
        words = words_for_tags([web for web in webs if web.tag], machine)
        untagged = [web for web in webs if not (web.tag or web.rounding_loop or web.unrolled_loop)]
        if self.force:
            words += words_for_everything(untagged, machine)
        elif self.registers_to_free:
            # ptxas recomputes these where it is short of registers, but has to hold or spill a word of them.
            free = recomputable(analyses.flow) if machine.rematerializes else set()
            held = [web for web in untagged if not free.issuperset(web.members)]
            words += words_for_pressure(held, words, analyses, machine, goal)

        chosen = {n: word for n, word in enumerate(words) if not (validator and n in validator.refused)}
        kept = list(chosen.values())
        result.done += remarks.on_words(analyses, kept)
        result.words += (remarks.layout_of(analyses, word) for word in kept)
        result.declined += remarks.on_unpacked_tags(analyses, tags, webs)
        if is_wanted and (words or not sunk):
            result.declined += remarks.on_leftovers(analyses, webs, words, self.force)
        if chosen:
            _rewrite(analyses, machine, chosen, validator)
            result.changed = True
        return result


def _canonicalize(function: Function) -> Analyses:
    """Rotate loops and sink conversions, which leave more and narrower integers to pack."""
    remove_unreachable_blocks(function)
    analyses = Analyses(function)
    excluded = {block for loop in analyses.rounding_sensitive_loops for block in loop.blocks}
    excluded.update(loop.header for loop in analyses.flow.loops if awaits_unrolling(loop))
    rotate_loops(function, excluded)
    analyses = Analyses(function)
    if sink_conversions(analyses):
        remove_dead_values(function)
        analyses = Analyses(function)
    return analyses


def _rewrite(
    analyses: Analyses, machine: Machine, words: dict[int, Word], validator: TranslationValidator | None
) -> None:
    examination = validator and validator.begin_check(analyses, analyses.ranges)
    rewriter = WordRewriter(analyses, machine, list(words.values()))
    rewriter.emit()
    if validator and examination:
        proofs = examination.of_words(rewriter.claims)
        for number, word in words.items():
            validator.record(number, remarks.title_of(analyses, word), proofs[rewriter.variables[word]])
    rewriter.finish()
