"""`regfuse explain`, and the `--html` of other verbs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import regfuse
from regfuse.cli import arguments
from regfuse.cli import parameters as p
from regfuse.cli.terminal import Terminal

if TYPE_CHECKING:
    from regfuse.cli.streams import Given
    from regfuse.search.options import Options
    from regfuse.search.report import Report


def explain(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="CUDA source, PTX, LLVM IR, SPIR-V, or a binary or build tree with PTX; - reads a pipe.",
        ),
    ],
    arch: p.Arch = None,
    kernel: p.Kernel = None,
    block: Annotated[str | None, p.option(metavar="X[,Y[,Z]]", help="The block size.")] = None,
    shared_bytes: p.SharedBytes = None,
    effort: p.EffortLevel = p.Effort.NORMAL,
    constants: p.Constants = None,
    includes: p.Includes = None,
    defines: p.Defines = None,
    nvcc_flags: p.NvccFlags = None,
    html: p.Html = None,
    as_json: p.AsJson = False,
) -> None:
    """Say what holds the registers, by source line, and what would free them."""
    with Terminal() as session:
        from regfuse.report.explanation import print_explanation

        (given,) = arguments.sources([source], includes, defines, nvcc_flags)
        with session.progress(str(source)) as progress:
            explanation = regfuse.explain(
                given,
                html=html,
                arch=arch,
                kernel=kernel,
                block=arguments.block(block),
                shared_bytes=shared_bytes,
                effort=effort.value,
                spec=arguments.constants(constants or []),
                progress=progress,
            )
        if as_json:
            typer.echo(json.dumps(explanation.to_json(), indent=2))
        else:
            print_explanation(session.output, explanation, html)


class Page:
    """Made before the verb runs, so that a bad name is refused at once."""

    def __init__(self, path: Path, sources: Sequence["Given"]) -> None:
        from regfuse.cli.streams import stream_name
        from regfuse.report.html import check_page_destination
        from regfuse.search.batch.optimize import find_inputs

        check_page_destination(path)
        self._path = path
        self._sources: dict[str | None, Given] = {}
        for source in sources:
            if name := stream_name(source):
                self._sources[name] = source
            else:
                self._sources.update((str(found.path), found.source) for found in find_inputs([source]))

    def write(self, session: Terminal, report: "Report", options: "Options", quiet: bool) -> None:
        from regfuse.explanation.explainer import illustrate_source
        from regfuse.report.explanation import print_written
        from regfuse.report.html import write_page
        from regfuse.support.workers import Workers

        with Workers() as workers, session.progress(str(self._path)):
            explanations = [
                illustrate_source(workers, self._sources[file.input], options, file.kernels, file.backend)
                for file in report.files
                if file.kernels
            ]
        if explanations:
            write_page(self._path, explanations)
            if not quiet:
                print_written(session.output, self._path)
