"""Lists a kernel's source lines, shaded by the registers in use on each."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element

from regfuse.explanation.model import KernelExplanation, base_name
from regfuse.report.html.elements import add

_CONTEXT = 3
_LONGEST_LINE = 400


def add_listings(parent: Element, kernel: KernelExplanation, sources: Mapping[str, Sequence[str]]) -> None:
    most = max(1, *(line.estimated_registers for line in kernel.lines))
    place = kernel.peak.place if kernel.peak else None
    peaks = [(each.file, each.line) for each in (place, place and place.inlined_at) if each]
    by_file = {
        file: {line.line: line.estimated_registers for line in lines}
        for file, lines in groupby(kernel.lines, lambda line: line.file)
    }
    opened = [file for file, _ in peaks]
    for file in sorted(by_file, key=lambda file: (file not in opened, -max(by_file[file].values()))):
        pressure, text = by_file[file], sources.get(file, ())
        details = add(parent, "details", kind="file", **({"open": ""} if file in opened else {}))
        summary = add(details, "summary")
        add(summary, "code", base_name(file), title=file)
        add(summary, "span", f" up to {max(pressure.values())}{'' if text else '; source not found'}", "note")
        peak = next((line for each, line in peaks if each == file), None)
        anchor = f"{parent.get('id')}-peak-{opened.index(file)}" if peak else ""
        if peak:
            add(summary, "a", f"peak on line {peak}", "note jump", href=f"#{anchor}")
        table, previous = add(add(details, "div", kind="scroll"), "table", kind="source"), None
        near = {line + step for line in pressure for step in range(-_CONTEXT, _CONTEXT + 1)}
        for number in sorted({*pressure, *(line for line in near if 1 <= line <= len(text))}):
            follows_gap = bool(text) and previous not in (None, number - 1)
            kinds = ["peak"] * ((file, number) in peaks) + ["gap"] * follows_gap
            row = add(
                table, "tr", kind=" ".join(kinds), style=f"--share: {pressure.get(number, 0) / most:.2f}"
            )
            add(row, "th", number, **({"id": anchor} if number == peak else {}))
            add(row, "td", pressure.get(number, ""), "count")
            add(row, "td", text[number - 1][:_LONGEST_LINE].expandtabs(4) if number <= len(text) else "")
            previous = number
