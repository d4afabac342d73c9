"""Draws each packed word as a row of bits, the highest on the left."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from regfuse.passes.result import PackedWord
from regfuse.report.html.elements import add
from regfuse.support.wording import counted

_MOST_WORDS = 64


def add_words(parent: Element, words: Sequence[PackedWord]) -> None:
    for word in words[:_MOST_WORDS]:
        figure = add(parent, "figure", kind="word")
        add(figure, "figcaption", word.title)
        grid = add(figure, "div", kind="bits", style=f"--bits: {word.bits}")
        for bit in range(word.bits - 1, -1, -1):
            add(grid, "span", bit if bit % (word.bits // 8) == 0 or bit == word.bits - 1 else "", "bit")
        rows: list[int] = []  # the bits taken in each: fields that take turns in a word get a row each
        for number, field in enumerate(sorted(word.fields, key=lambda field: field.offset)):
            mask, last = (1 << field.bits) - 1 << field.offset, field.offset + field.bits - 1
            row = next((n for n, taken in enumerate(rows) if not taken & mask), len(rows))
            rows[row : row + 1] = [mask | sum(rows[row : row + 1])]
            box = add(
                grid,
                "span",
                kind="field odd" if number % 2 else "field",
                style=f"grid-area: {row + 2} / {word.bits - last} / span 1 / span {field.bits}",
                title=f"{field.name}: {field.contents}, in bits {field.offset}-{last}",
            )
            # An array's name is in the caption, and a narrow cell has room only for its index.
            is_cell = word.title.startswith(field.name.rpartition("[")[0] + "[")
            add(box, "b", field.name.rpartition("[")[2].rstrip("]") if is_cell else field.name)
            if field.bits * 16 >= word.bits:
                add(box, "small", field.contents)
    if rest := words[_MOST_WORDS:]:
        add(parent, "p", f"and {counted(len(rest), 'more word')}", "note")
