"""Explanations as one HTML page, which runs no script and loads nothing."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from regfuse.explanation.model import Explanation, KernelExplanation, base_name
from regfuse.formats.demangling import short_name
from regfuse.report.findings import Finding, sections, summary
from regfuse.report.html.elements import add
from regfuse.report.html.occupancy_chart import add_occupancy_chart
from regfuse.report.html.packed_words import add_words
from regfuse.report.html.source_listing import add_listings
from regfuse.search.results import CandidateRecord, Figures, KernelReport
from regfuse.support import writing
from regfuse.support.errors import InputError
from regfuse.support.version import __version__
from regfuse.support.wording import listed

_NOTHING_FROM_ELSEWHERE = "default-src 'none'; style-src 'unsafe-inline'"
_COLUMNS = ("registers", "spill bytes", "stack bytes", "shared bytes", "occupancy")


def check_page_destination(path: Path) -> None:
    """The suffix also keeps a slip of the hand from overwriting an input."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError("this is not the name of a web page", "End it in .html.", str(path))
    writing.check_destination(path)


def write_page(path: Path, explanations: Sequence[Explanation]) -> None:
    writing.write_file(path, page(explanations).encode())


def page(explanations: Sequence[Explanation]) -> str:
    html = Element("html", lang="en")
    head = add(html, "head")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=_NOTHING_FROM_ELSEWHERE)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    names = (base_name(each.input or "a module") for each in explanations)
    add(head, "title", f"regfuse: {listed(names, most=3)}")
    SubElement(head, "style").text = files(__name__).joinpath("page.css").read_text(encoding="utf-8")
    main = add(add(html, "body"), "main")
    kernels = [(explanation, kernel) for explanation in explanations for kernel in explanation.kernels]
    if kernels[1:]:
        contents = add(add(main, "nav"), "ul")
        for number, (explanation, kernel) in enumerate(kernels):
            item = add(contents, "li")
            add(item, "a", short_name(kernel.source_name), href=f"#kernel-{number}")
            add(item, "span", f" {explanation.input or ''}: {summary(kernel)}", "note")
    for number, (explanation, kernel) in enumerate(kernels):
        _add_kernel(add(main, "article", id=f"kernel-{number}"), explanation, kernel)
    backends = listed(filter(None, (explanation.backend for explanation in explanations)))
    add(main, "footer", f"regfuse {__version__}" + (f". Figures: {backends}" if backends else ""), "note")
    return f"<!DOCTYPE html>\n{tostring(html, encoding='unicode', method='html')}\n"


def _add_kernel(article: Element, explanation: Explanation, kernel: KernelExplanation) -> None:
    report = kernel._report
    add(article, "h1", short_name(kernel.source_name), title=kernel.source_name)
    subject = ", ".join(filter(None, [explanation.input, kernel.arch]))
    add(article, "p", f"{subject}: {summary(kernel)}", "note")
    findings = add(article, "dl", kind="findings")
    for section in sections(kernel, explanation._sources):
        _add_section(findings, section)
    _add_remarks(article, kernel.remarks)
    if kernel.lines:
        add(article, "h2", "Registers in use, by line")
        add(article, "p", "regfuse's estimate for the original. A back end reorders code.", "note")
        add_listings(article, kernel, explanation._sources)
    if report and report.before and report.after:
        _add_search(article, report, report.before, report.after)


def _add_section(findings: Element, section: Finding) -> None:
    add(findings, "dt", section.title, "advice" if section.title == "try" else "")
    body = add(findings, "dd")
    for tag, text in ("p", section.headline), ("pre", section.quote):
        if text:
            add(body, tag, text)
    table = add(body, "table", kind="rows")
    for label, text in section.rows:
        row = add(table, "tr")
        add(row, "th", label)
        add(row, "td", text)
    for note in section.notes:
        add(body, "p", note, "note")


def _add_remarks(parent: Element, remarks: Sequence[str]) -> None:
    items = add(parent, "ul", kind="note")
    for remark in remarks:
        add(items, "li", remark)


def _add_search(article: Element, report: KernelReport, before: Figures, after: Figures) -> None:
    account = report.account
    add(article, "h2", "Occupancy")
    applied = f"with regfuse's rewrites ({', '.join(report.applied)})" if report.applied else "unchanged"
    add(article, "p", f"For blocks of {report.block_threads} threads. After is the kernel {applied}.", "note")
    add_occupancy_chart(article, account.steps, before, after)
    if account.words:
        add(article, "h2", "Packed words")
        add_words(article, account.words)
    add(article, "h2", "Candidates")
    table = add(add(article, "div", kind="scroll"), "table", kind="candidates")
    heading = add(table, "tr")
    for title in ("rewrites", *_COLUMNS, "instructions", ""):
        add(heading, "th", title)
    attempts = [
        CandidateRecord(pipeline="the original", figures=before, instructions=account.instructions),
        *account.attempts,
    ]
    if report.applied and not any(attempt.is_chosen for attempt in attempts):  # tags, --force or a tuning
        attempts.append(CandidateRecord(pipeline="as asked for", figures=after, is_chosen=True))
    for attempt in attempts:
        row, used = add(table, "tr", kind="chosen" if attempt.is_chosen else ""), attempt.figures
        counts = (
            (used.registers, used.spill_bytes, used.stack_bytes, used.shared_bytes) if used else ("",) * 4
        )
        occupancy = f"{used.occupancy:.0%}" if used else ""
        for cell in (attempt.pipeline, *counts, occupancy, attempt.instructions or "", _verdict(attempt)):
            add(row, "td", cell)
    _add_remarks(article, report.remarks)


def _verdict(attempt: CandidateRecord) -> str:
    if not attempt.figures:
        return "failed to build"
    timed = (
        [] if attempt.speed is None else [f"{attempt.speed:.2f}x" if attempt.speed else "dropped when run"]
    )
    return ", ".join([*["chosen"] * attempt.is_chosen, *timed, *attempt.losses])
