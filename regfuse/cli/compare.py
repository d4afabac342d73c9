"""`regfuse compare`."""

from pathlib import Path
from typing import Annotated

import typer

import regfuse
from regfuse.cli import arguments
from regfuse.cli import parameters as p
from regfuse.cli.parameters import option
from regfuse.cli.terminal import Terminal
from regfuse.support.errors import InputError

_SIDE = "A binary, a `ptxas -v` log, CUDA source, PTX, LLVM IR, SPIR-V, a folder, or a saved JSON report."


def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD", help=_SIDE)],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The same, for the new build.")],
    max_spill_increase: Annotated[
        int, option(metavar="BYTES", help="More spills that pass. Default: 0.")
    ] = 0,
    max_stack_increase: Annotated[
        int, option(metavar="BYTES", help="More stack that passes. Default: 0.")
    ] = 0,
    max_occupancy_drop: Annotated[
        float, option(metavar="POINTS", help="Percentage points of occupancy that may be lost. Default: 0.")
    ] = 0,
    max_register_increase: Annotated[
        int | None, option(metavar="N", help="More registers that pass. Default: any number.")
    ] = None,
    allow_unlike: Annotated[
        bool, option("--allow-unlike", help="Compare across architectures, block sizes and back ends.")
    ] = False,
    arch: p.Arch = None,
    kernel: p.Kernel = None,
    block: Annotated[
        str | None, option(metavar="X[,Y[,Z]]", help="The block size, for kernels that require none.")
    ] = None,
    shared_bytes: p.SharedBytes = None,
    constants: p.Constants = None,
    includes: p.Includes = None,
    defines: p.Defines = None,
    nvcc_flags: p.NvccFlags = None,
    jobs: p.Jobs = None,
    markdown: Annotated[bool, option("--markdown", help="Print Markdown, for a pull request.")] = False,
    verbose: p.Verbose = False,
    as_json: p.AsJson = False,
) -> None:
    """Compare the figures of two builds; exit 1 on a regression."""
    with Terminal(as_json) as terminal:
        from regfuse.report.comparison import UNLIKE_REMEDY, print_comparison

        if markdown and as_json:
            raise InputError("--markdown and --json both ask for all of the output", "Give one of them.")
        with terminal.file_progress() as progress:
            comparison = regfuse.compare(
                *arguments.sources([old, new], includes, defines, nvcc_flags),
                max_spill_increase=max_spill_increase,
                max_stack_increase=max_stack_increase,
                max_occupancy_drop=max_occupancy_drop,
                max_register_increase=max_register_increase,
                allow_unlike=allow_unlike,
                arch=arch,
                kernel=kernel,
                block=arguments.block(block),
                shared_bytes=shared_bytes,
                spec=arguments.constants(constants),
                jobs=jobs,
                progress=progress,
            )
        terminal.status = comparison.exit_status
        if as_json:
            terminal.print_json(comparison.to_json())
        elif markdown:
            typer.echo(comparison.to_markdown().encode(), nl=False)
        else:
            print_comparison(terminal.output, comparison, verbose)
        for error in comparison.errors:
            terminal.complain(error, terminal.status)
        if unlike := next((kernel for kernel in comparison.kernels if kernel.unlike), None):
            name = comparison.demangled[unlike.name]
            terminal.fail(InputError(f"can't judge {name}, as {unlike.unlike[0]}", UNLIKE_REMEDY))
