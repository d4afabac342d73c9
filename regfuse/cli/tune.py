"""`regfuse tune`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from regfuse.cli import arguments
from regfuse.cli import parameters as p
from regfuse.cli.explain import Page
from regfuse.cli.parameters import option
from regfuse.cli.terminal import Terminal


def tune(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="CUDA source, PTX, LLVM IR or SPIR-V.")],
    launch: Annotated[
        Path, option(metavar="FILE", help="The launch to time. Its block size counts as stated.")
    ],
    output: p.Output = None,
    save: Annotated[
        Path | None, option(metavar="FILE", help="Where to save the choice. Default: NAME.tuning.json.")
    ] = None,
    arch: Annotated[str | None, option(metavar="SM", help="Default: this GPU's.")] = None,
    kernel: p.Kernel = None,
    passes: p.Passes = None,
    prove: p.Prove = False,
    trust: p.Trust = False,
    effort: p.EffortLevel = p.Effort.NORMAL,
    loops: p.Loops = None,
    max_unroll: p.MaxUnroll = None,
    packs: p.Packs = None,
    assumptions: p.Assumptions = None,
    constants: p.Constants = None,
    includes: p.Includes = None,
    defines: p.Defines = None,
    nvcc_flags: p.NvccFlags = None,
    html: p.Html = None,
    as_json: p.AsJson = False,
) -> None:
    """Like optimize, but choose by the time on this machine's GPU."""
    with Terminal() as session:
        from regfuse.cli.files import tune_file
        from regfuse.search.options import checked_options

        options = checked_options(
            arch=arch,
            kernel=kernel,
            passes=passes,
            prove=prove,
            trust=trust,
            effort=effort.value,
            loops=arguments.loops(loops or []),
            max_unroll=max_unroll,
            pack=arguments.packs(packs or []),
            assume=arguments.assumptions(assumptions or []),
            spec=arguments.constants(constants or []),
        )
        (given,) = arguments.sources([source], includes, defines, nvcc_flags)
        page = Page(html, [given]) if html else None
        report = tune_file(session, given, launch, output, save, options, quiet=as_json)
        if as_json:
            typer.echo(json.dumps(report.to_json(), indent=2))
        if page:
            page.write(session, report, options, quiet=as_json)
