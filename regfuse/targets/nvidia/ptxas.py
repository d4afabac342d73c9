"""Run NVIDIA's assembler, and read each kernel's resources from what it prints.

The only options are the architecture, `-v` and a host compiler's own, so anyone can reproduce the figures.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from regfuse.errors import CannotRunError
from regfuse.targets.backend import Build, Resources
from regfuse.targets.nvidia.cubin import instruction_counts, is_whole
from regfuse.targets.nvidia.failures import ptxas_failure
from regfuse.targets.nvidia.toolkit import find_ptxas
from regfuse.workers.enclosure import Enclosure, no_temporary_space

# Plain ptxas doesn't optimize PTX that says `.target sm_90, debug`, and with -O3 it refuses it. Without
# the word it makes the code that a release would ship, and still keeps the line table.
_DEBUG_TARGET = re.compile(r"^(\.target \w+), debug$", re.MULTILINE)
_DROP_DEBUG_TARGET = "sed -i '/^\\.target/s/, debug$//' kernel.ptx"

_ENTRY = re.compile(r"Compiling entry function '(.+)' for '\w+'")


class Ptxas:
    def __init__(self, path: Path | None = None, flags: Sequence[str] = ()) -> None:
        self.path, self._flags = path or find_ptxas(), flags
        with Enclosure() as enclosure:
            banner, versions = (self._run(enclosure, ask)[1] for ask in ("--version", "--list-version"))
        release = re.search(r"\bV(\d+(?:\.\d+)+)", banner)
        listed = re.findall(r"^(\d+)\.(\d)$", versions, re.MULTILINE)
        if not release or not listed:
            raise CannotRunError(
                f"{self.path} is not a ptxas that regfuse can use", "Run `pip install -U nvidia-cuda-nvcc`."
            )
        self.version = release[1]
        self.newest_ptx = max(int(major + minor) for major, minor in listed)
        # The banner names the very build, and the size tells that from a script that wraps it.
        settings = sorted(item for item in os.environ.items() if item[0].startswith("PTXAS_"))
        self.identity = repr((banner, self.path.stat().st_size, tuple(flags), settings))

    def assemble(self, ptx: str, arch: str) -> Build:
        """Kernels are named as in the PTX."""
        ptx, was_debug = _DEBUG_TARGET.subn(r"\1", ptx, count=1)
        arguments = (f"-arch={arch}", *self._flags, "-v", "kernel.ptx", "-o", "kernel.cubin")
        try:
            with Enclosure() as enclosure:
                (enclosure.folder / "kernel.ptx").write_bytes(ptx.encode())
                status, log = self._run(enclosure, *arguments)
                if status:
                    raise ptxas_failure(log, status, ptx, arch)
                cubin = (enclosure.folder / "kernel.cubin").read_bytes()
        except OSError as error:
            raise no_temporary_space(error) from None
        if not is_whole(cubin):  # ptxas doesn't notice when its last write fails
            raise CannotRunError(
                "ptxas wrote only part of its output", "Set TMPDIR to a folder with free space."
            )
        command = " ".join(("ptxas", *arguments))
        return Build(
            kernels=read_resources(log, cubin),
            ptx=ptx,
            cubin=cubin,
            commands=(_DROP_DEBUG_TARGET, command) if was_debug else (command,),
        )

    def _run(self, enclosure: Enclosure, *arguments: str) -> tuple[int, str]:
        """Its status, and all that it printed."""
        command = [str(self.path), *arguments]
        done = enclosure.run(command, remedy="Reinstall nvidia-cuda-nvcc.", cwd=enclosure.folder)
        return done.returncode, (done.stdout + done.stderr).decode(errors="replace")


def read_resources(log: str, cubin: bytes) -> dict[str, Resources]:
    """Read `ptxas -v`, which lists each kernel and then its own copies of the functions that it calls."""
    instructions = instruction_counts(cubin)
    _, *pieces = _ENTRY.split(log)
    kernels = {}
    for name, report in zip(pieces[::2], pieces[1::2], strict=True):
        registers = _figures(r"Used (\d+) registers", report)
        if not registers:
            raise CannotRunError(
                f"ptxas gave no register count for {name}", "Use a ptxas from CUDA 13, whose report is known."
            )
        # With recursion the total is unknown, and one frame of each function is the least that it can be.
        bounded = f"Stack size for entry function '{name}' cannot" not in log
        total = _figures(r"(\d+) bytes cumulative stack size", report)
        frames = _figures(r"(\d+) bytes stack frame", report)
        kernels[name] = Resources(
            registers=registers[0],
            spill_bytes=sum(_figures(r"(\d+) bytes spill stores", report)),
            stack_bytes=total[0] if total and bounded else sum(frames),
            shared_bytes=sum(_figures(r"(\d+) bytes smem", report)),
            instructions=instructions.get(name, 0),
        )
    return kernels


def _figures(pattern: str, report: str) -> list[int]:
    return [int(figure) for figure in re.findall(pattern, report)]
