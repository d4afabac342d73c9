"""`regfuse explain`."""

from pathlib import Path
from typing import Annotated

import typer

import regfuse
from regfuse.cli import arguments
from regfuse.cli import parameters as p
from regfuse.cli.terminal import Terminal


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
    verbose: p.Verbose = False,
    as_json: p.AsJson = False,
) -> None:
    """Say what holds the registers, by source line, and what would free them."""
    with Terminal(as_json) as terminal:
        from regfuse.report.explanation import print_explanation

        (given,) = arguments.sources([source], includes, defines, nvcc_flags)
        with terminal.progress(str(source)) as progress:
            explanation = regfuse.explain(
                given,
                html=html,
                arch=arch,
                kernel=kernel,
                block=arguments.block(block),
                shared_bytes=shared_bytes,
                effort=effort.value,
                spec=arguments.constants(constants),
                progress=progress,
            )
        if as_json:
            terminal.print_json(explanation.to_json())
        else:
            print_explanation(terminal.output, explanation, html, verbose)
