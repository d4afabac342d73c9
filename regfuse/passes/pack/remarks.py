"""Says what was packed where, and why the rest was not."""

from bisect import bisect_left

from regfuse.analysis.manager import Analyses
from regfuse.analysis.registers.pressure import RegisterClass
from regfuse.passes.pack.allocation import Word
from regfuse.passes.pack.webs import Web
from regfuse.passes.result import BitField, PackedWord
from regfuse.ssa.opcodes import Opcode, PackTag
from regfuse.ssa.values import Value, produced_by
from regfuse.support.wording import counted, listed

_MOST_WORDS_DESCRIBED = 8


def on_words(analyses: Analyses, words: list[Word]) -> list[str]:
    remarks = []
    for word in words[:_MOST_WORDS_DESCRIBED]:
        webs = list(word.offsets)
        fields = (f"{_name(analyses, web)} ({_contents(web)}, {_bit_span(word, web)})" for web in webs)
        group = f" of group {webs[0].tag.group}" if webs[0].tag else ""
        remarks.append(
            f"packed {counted(len(webs), 'value')}{group} into {counted(word.used_bits, 'bit')} of one word"
            f"{_place(analyses, word)}: {listed(fields, most=8)}"
        )
    if rest := words[_MOST_WORDS_DESCRIBED:]:
        values = sum(len(word.offsets) for word in rest)
        remarks.append(f"packed {counted(values, 'more value')} into {counted(len(rest), 'more word')}")
    return remarks


def title_of(analyses: Analyses, word: Word) -> str:
    return f"the word of {listed(_name(analyses, web) for web in word.offsets)}"


def layout_of(analyses: Analyses, word: Word) -> PackedWord:
    fields = (
        BitField(_name(analyses, web), offset, web.encoding.bits, _contents(web))
        for web, offset in word.offsets.items()
    )
    return PackedWord(counted(len(word.offsets), "value") + _place(analyses, word), word.bits, tuple(fields))


def on_unpacked_tags(analyses: Analyses, tags: dict[Value, PackTag], webs: list[Web]) -> list[str]:
    packed = {value for web in webs for value in web.readable}
    names: dict[tuple[str, str], list[str]] = {}
    for value in (value for value in tags if value not in packed):
        reason = (
            "too wide for one register"
            if analyses.liveness.uses.get(value)
            else "not read after the tag, since the optimizer moved or folded the uses"
        )
        names.setdefault((tags[value].group, reason), []).append(analyses.function.name_of(value))
    return [f"group {group} leaves out {listed(each)}: {reason}" for (group, reason), each in names.items()]


def on_leftovers(analyses: Analyses, webs: list[Web], words: list[Word], is_forced: bool) -> list[str]:
    packed = {web for word in words for web in word.offsets}
    left, remarks = [web for web in webs if web not in packed], []
    counters = [web for web in left if _is_carried(analyses, web) and not (web.endangers or web.steers)]
    uniform = [web for web in counters if web.kind is RegisterClass.UNIFORM]
    if len(uniform) > 1 and not is_forced:
        remarks.append(
            f"{len(uniform)} counters stay apart ({listed(_name(analyses, web) for web in uniform)}): "
            "they are uniform across lanes, so they already sit in scalar registers; "
            "a tag or --force packs them"
        )
    for loop in dict.fromkeys(web.endangers for web in left if web.endangers):
        remarks.append(
            f"nothing is packed in {loop}: unless it is tagged rolled, that could change a rounding"
        )
    if steered := [str(web.steers) for web in left if web.steers and not web.endangers]:
        remarks.append(
            f"counters stay apart where a loop is marked to be unrolled: {listed(steered, most=3)}"
        )
    if not words and not remarks:
        remarks.append(
            "nothing to pack without a tag: "
            "no two small per-lane integers are live together where pressure peaks"
        )
    return remarks


def _is_carried(analyses: Analyses, web: Web) -> bool:
    phis = filter(None, (produced_by(member, Opcode.PHI) for member in web.members))
    return any(analyses.flow.loop_headed_by(analyses.flow.block_of(phi)) for phi in phis)


def _name(analyses: Analyses, web: Web) -> str:
    named = [value for value in web.readable if value in analyses.function.source_names]
    return analyses.function.name_of((named or web.members)[0])


def _contents(web: Web) -> str:
    return f"low {counted(web.demanded, 'bit')} used" if web.drops_bits else str(web.values)


def _bit_span(word: Word, web: Web) -> str:
    first, last = word.offsets[web], word.masks[web].bit_length() - 1
    return f"bit {first}" if first == last else f"bits {first}-{last}"


def _place(analyses: Analyses, word: Word) -> str:
    """The outermost loop that the word is live around."""
    start, loops = analyses.liveness.start, analyses.flow.loops
    for stretch in word.points.stretches():
        index = bisect_left(loops, stretch.start, key=lambda loop: start[loop.header])
        if index < len(loops) and start[loops[index].header] < stretch.stop:
            return f", across {loops[index]}"
    return ""
