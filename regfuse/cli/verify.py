"""`regfuse verify`."""

from pathlib import Path
from typing import Annotated

import typer

import regfuse
from regfuse.cli import arguments, streams
from regfuse.cli import parameters as p
from regfuse.cli.parameters import option
from regfuse.cli.terminal import Terminal


def verify(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="CUDA source, PTX, LLVM IR or SPIR-V.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The module to check against it.")],
    launch: Annotated[
        Path | None,
        option(metavar="FILE", help="A launch file. Default: launches derived from the kernel."),
    ] = None,
    write_launch: Annotated[
        Path | None, option(metavar="FILE", help="Save a derived launch as a launch file, to edit.")
    ] = None,
    kernel: p.Kernel = None,
    device: Annotated[
        p.DeviceKind, typer.Option(help="Where to run: auto takes a GPU if there is one.")
    ] = p.DeviceKind.AUTO,
    arch: p.Arch = None,
    includes: p.Includes = None,
    defines: p.Defines = None,
    nvcc_flags: p.NvccFlags = None,
    verbose: p.Verbose = False,
    as_json: p.AsJson = False,
) -> None:
    """Run two modules and compare every byte that their kernels write."""
    with Terminal(as_json) as terminal:
        from regfuse.report.verification import print_verification

        streams.check_standard_input([old, new, launch])
        first, second = arguments.sources([old, new], includes, defines, nvcc_flags)
        with terminal.progress(str(new)) as progress:
            verification = regfuse.verify(
                first,
                second,
                launch=launch and streams.resolved(launch),
                kernel=kernel,
                device=device.value,
                arch=arch,
                progress=progress,
                write_launch=write_launch,
            )
        if as_json:
            terminal.print_json(verification.to_json())
        else:
            print_verification(terminal.output, verification, verbose)
        terminal.status = verification.exit_status
