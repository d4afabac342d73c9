"""`regfuse optimize`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from regfuse.cli import arguments
from regfuse.cli import parameters as p
from regfuse.cli.explain import Page
from regfuse.cli.terminal import Terminal


def optimize(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="CUDA source, PTX, LLVM IR or SPIR-V, or folders of them."),
    ],
    output: p.Output = None,
    arch: p.Arch = None,
    kernel: p.Kernel = None,
    block: p.Block = None,
    shared_bytes: p.SharedBytes = None,
    passes: p.Passes = None,
    force: p.Force = False,
    prove: p.Prove = False,
    trust: p.Trust = False,
    effort: p.EffortLevel = p.Effort.NORMAL,
    loops: p.Loops = None,
    max_unroll: p.MaxUnroll = None,
    packs: p.Packs = None,
    assumptions: p.Assumptions = None,
    constants: p.Constants = None,
    tuning: p.Tuning = None,
    includes: p.Includes = None,
    defines: p.Defines = None,
    nvcc_flags: p.NvccFlags = None,
    jobs: p.Jobs = None,
    html: p.Html = None,
    as_json: p.AsJson = False,
) -> None:
    """Rewrite kernels, measure the candidates, and keep the best."""
    with Terminal() as session:
        from regfuse.cli.files import optimize_files
        from regfuse.search.options import checked_options

        options = checked_options(
            arch=arch,
            kernel=kernel,
            block=arguments.block(block),
            shared_bytes=shared_bytes,
            passes=passes,
            force=force,
            prove=prove,
            trust=trust,
            effort=effort.value,
            loops=arguments.loops(loops or []),
            max_unroll=max_unroll,
            pack=arguments.packs(packs or []),
            assume=arguments.assumptions(assumptions or []),
            spec=arguments.constants(constants or []),
        )
        sources = arguments.sources(inputs, includes, defines, nvcc_flags)
        page = Page(html, sources) if html else None
        report = optimize_files(session, sources, output, options, tuning, jobs, quiet=as_json)
        if as_json:
            typer.echo(json.dumps(report.to_json(), indent=2))
        if page:
            page.write(session, report, options, quiet=as_json)
