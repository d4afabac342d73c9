"""Writes explanations as one HTML page, which runs no script and loads nothing."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from regfuse.explanation.model import Explanation, KernelExplanation, base_name
from regfuse.formats.demangling import short_names
from regfuse.report.findings import Finding, findings, summary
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
    """Refuses a path that can't be written, or whose suffix suggests that it is an input."""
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
    SubElement(head, "style").text = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    main = add(add(html, "body"), "main")
    kernels = [(explanation, kernel) for explanation in explanations for kernel in explanation.kernels]
    titles = short_names([kernel.source_name for _, kernel in kernels])
    if kernels[1:]:
        contents = add(add(main, "nav"), "ul")
        for number, (explanation, kernel) in enumerate(kernels):
            item = add(contents, "li")
            add(item, "a", titles[kernel.source_name], href=f"#kernel-{number}")
            add(item, "span", f" {explanation.input or ''}: {summary(kernel)}", "note")
    for number, (explanation, kernel) in enumerate(kernels):
        article = add(main, "article", id=f"kernel-{number}")
        add(article, "h1", titles[kernel.source_name], title=kernel.source_name)
        _add_kernel(article, explanation, kernel)
    backends = listed(filter(None, (explanation.backend for explanation in explanations)))
    add(main, "footer", f"regfuse {__version__}" + (f". Figures: {backends}" if backends else ""), "note")
    return f"<!DOCTYPE html>\n{tostring(html, encoding='unicode', method='html')}\n"


def _add_kernel(article: Element, explanation: Explanation, kernel: KernelExplanation) -> None:
    report = kernel._report
    subject = ", ".join(filter(None, [explanation.input, kernel.arch]))
    add(article, "p", f"{subject}: {summary(kernel)}", "note")
    definitions = add(article, "dl", kind="findings")
    for finding in findings(kernel, explanation._sources):
        _add_finding(definitions, finding)
    _add_remarks(article, kernel.remarks)
    if kernel.lines:
        add(article, "h2", "Registers in use, by line")
        add(article, "p", "regfuse's estimate for the original. A back end reorders code.", "note")
        add_listings(article, kernel, explanation._sources)
    if report and report.before and report.after:
        _add_search(article, report, report.before, report.after)


def _add_finding(definitions: Element, finding: Finding) -> None:
    add(definitions, "dt", finding.title, "advice" if finding.title == "try" else "")
    body = add(definitions, "dd")
    for tag, text in ("p", finding.headline), ("pre", finding.quote):
        if text:
            add(body, tag, text)
    table = add(body, "table", kind="rows")
    for label, text in finding.rows:
        row = add(table, "tr")
        add(row, "th", label)
        add(row, "td", text)
    for note in finding.notes:
        add(body, "p", note, "note")


def _add_remarks(parent: Element, remarks: Sequence[str]) -> None:
    items = add(parent, "ul", kind="note")
    for remark in remarks:
        add(items, "li", remark)


def _add_search(article: Element, report: KernelReport, before: Figures, after: Figures) -> None:
    log = report.log
    add(article, "h2", "Occupancy")
    applied = f"with regfuse's rewrites ({', '.join(report.applied)})" if report.applied else "unchanged"
    add(article, "p", f"For blocks of {report.block_threads} threads. After is the kernel {applied}.", "note")
    add_occupancy_chart(article, log.occupancy_steps, before, after)
    if log.words:
        add(article, "h2", "Packed words")
        add_words(article, log.words)
    add(article, "h2", "Candidates")
    table = add(add(article, "div", kind="scroll"), "table", kind="candidates")
    heading = add(table, "tr")
    for title in ("rewrites", *_COLUMNS, "instructions", ""):
        add(heading, "th", title)
    candidates = [
        CandidateRecord(pipeline="the original", figures=before, instructions=log.instructions),
        *log.candidates,
    ]
    if report.applied and not any(
        candidate.is_chosen for candidate in candidates
    ):  # tags, --force or a tuning
        candidates.append(CandidateRecord(pipeline="as asked for", figures=after, is_chosen=True))
    for candidate in candidates:
        row, used = add(table, "tr", kind="chosen" if candidate.is_chosen else ""), candidate.figures
        counts = (
            (used.registers, used.spill_bytes, used.stack_bytes, used.shared_bytes) if used else ("",) * 4
        )
        occupancy = f"{used.occupancy:.0%}" if used else ""
        for cell in (
            candidate.pipeline,
            *counts,
            occupancy,
            candidate.instructions or "",
            _verdict(candidate),
        ):
            add(row, "td", cell)
    _add_remarks(article, report.remarks)


def _verdict(candidate: CandidateRecord) -> str:
    if not candidate.figures:
        return "failed to build"
    timed = (
        []
        if candidate.speed is None
        else [f"{candidate.speed:.2f}x" if candidate.speed else "dropped when run"]
    )
    return ", ".join([*["chosen"] * candidate.is_chosen, *timed, *candidate.losses])
