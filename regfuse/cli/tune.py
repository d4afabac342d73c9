"""`regfuse tune`."""

from pathlib import Path
from typing import Annotated

import typer

import regfuse
from regfuse.cli import arguments, streams
from regfuse.cli import parameters as p
from regfuse.cli.optimize import print_report
from regfuse.cli.parameters import option
from regfuse.cli.terminal import Terminal
from regfuse.support.errors import InputError


def tune(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="CUDA source, PTX, LLVM IR or SPIR-V.")],
    launch: Annotated[
        list[Path],
        option(metavar="FILE", help="A launch to time. Its block size counts as stated. Repeatable."),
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
    verbose: p.Verbose = False,
    as_json: p.AsJson = False,
) -> None:
    """Like optimize, but choose by the time on this machine's GPU."""
    with Terminal(as_json) as terminal:
        if save == streams.DASH:
            raise InputError("the tuning can't go to standard output", "Give --save a file.")
        if source.is_dir():
            raise InputError("this is a folder", "Name the file to tune.", str(source))
        streams.check_standard_input([source, *launch])
        (given,) = arguments.sources([source], includes, defines, nvcc_flags)
        with terminal.progress(str(streams.resolved(source))) as progress:
            result = regfuse.tune(
                given,
                launch=[*map(streams.resolved, launch)],
                output=streams.output_argument(terminal, source, output),
                save=save or True,
                html=html,
                arch=arch,
                kernel=kernel,
                passes=passes,
                prove=prove,
                trust=trust,
                effort=effort.value,
                loops=arguments.loops(loops),
                max_unroll=max_unroll,
                pack=arguments.packs(packs),
                assume=arguments.assumptions(assumptions),
                spec=arguments.constants(constants),
                progress=progress,
            )
        print_report(terminal, regfuse.Report((streams.deliver(result, source),)), [source], html, verbose)
