"""`python -m bench.roundings`: how many kernels have their roundings pinned, and whether the pins are right.

With `--generated`, random kernels run on the GPU as they are, pinned, and pinned with their loops rewritten.
"""

import argparse
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from bench import command, float_kernels
from regfuse.formats.ptx.outline import Outline
from regfuse.runtime.cuda.driver import gpu_name
from regfuse.runtime.cuda.runner import run_on_gpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.binaries.cubin import machine_code
from regfuse.targets.nvidia.driver import local_arch
from regfuse.targets.nvidia.rounding.pinning import pin_roundings
from regfuse.targets.nvidia.rounding.ptx.float_ops import has_contractible

_KERNELS_PER_MODULE = 25
_TRIPS = 7  # which runs an unrolled loop and each of its remainders
_PLAIN, _CONTROL = "plain", "--fmad=false"


@dataclass(frozen=True, kw_only=True)
class Row:
    kernel: str
    refusal: str | None
    same_machine_code: bool
    registers: tuple[int, int]
    instructions: tuple[int, int]
    seconds: float  # to pin its module, given the plain build
    other_bytes: tuple[str, ...] = ()  # the builds that wrote something else than the plain one


def measure(ptx: str, arch: str) -> tuple[list[Row], str]:
    """And the pinned text."""
    ptxas = Ptxas()
    before, started = ptxas.compile(ptx, arch), time.perf_counter()
    pinned = pin_roundings(ptx, arch, ptxas, before.cubin)
    seconds, after = time.perf_counter() - started, ptxas.compile(pinned.text, arch)
    assert before.cubin and after.cubin
    codes = machine_code(before.cubin), machine_code(after.cubin)
    rows = [
        Row(
            kernel=name,
            refusal=pinned.refused.get(name),
            same_machine_code=codes[0][name] == codes[1][name],
            registers=(used.registers, after.kernels[name].registers),
            instructions=(used.instructions, after.kernels[name].instructions),
            seconds=seconds,
        )
        for name, used in before.kernels.items()
    ]
    return rows, pinned.text


def _corpus_row(arch: str | None, kernel: tuple[str, Path]) -> Row:
    ptx = kernel[1].read_text(encoding="utf-8")
    (row,), _ = measure(ptx, arch or Outline(ptx).arch or "")
    return replace(row, kernel=kernel[0])


def generated_builds(arch: str, seeds: range) -> tuple[list[Row], dict[str, bytes | None]]:
    ptx = float_kernels.module(seeds, arch)
    rows, pinned = measure(ptx, arch)
    texts = {
        _PLAIN: ptx,
        "pinned": pinned,
        "rolled": re.sub(r"(\$loop\d+:)", r'\1 .pragma "nounroll";', pinned),
        "unrolled": pinned.replace('.pragma "nounroll";', "").replace(", %count;", f", {_TRIPS};"),
    }
    cubins = {name: Ptxas().compile(text, arch).cubin for name, text in texts.items()}
    return rows, {**cubins, _CONTROL: Ptxas(flags=[_CONTROL]).compile(ptx, arch).cubin}


def _run(workers: Workers, rows: Sequence[Row], cubins: Mapping[str, bytes | None]) -> Iterator[Row]:
    arguments = (
        Buffer(float_kernels.inputs()),
        Buffer(bytes(float_kernels.OUTPUT_BYTES)),
        _TRIPS.to_bytes(4, "little"),
    )
    launches = [
        Invocation(row.kernel, (1, 1, 1), (float_kernels.THREADS, 1, 1), 0, arguments) for row in rows
    ]
    written = {
        name: [_without_nan_signs(each.buffers[1]) for each in run_on_gpu(workers, cubin or b"", launches)]
        for name, cubin in cubins.items()
    }
    for index, row in enumerate(rows):
        others = (name for name in cubins if written[name][index] != written[_PLAIN][index])
        yield replace(row, other_bytes=tuple(others))


def _without_nan_signs(output: bytes) -> bytes:
    """PTX leaves open which NaN `neg` gives, and the assembler has two ways to negate."""
    words = np.frombuffer(output, np.uint32)
    return np.where(words == 0xFFFFFFFF, np.uint32(0x7FFFFFFF), words).tobytes()


def misses(rows: Sequence[Row], were_run: bool) -> Iterator[str]:
    for row in rows:
        if not row.refusal and (wrong := [name for name in row.other_bytes if name != _CONTROL]):
            yield f"{row.kernel}: other bytes when {', '.join(wrong)}"
    if were_run and not any(_CONTROL in row.other_bytes for row in rows):
        yield f"{_CONTROL} changed no kernel's bytes, so the inputs show nothing"


def _findings(options: argparse.Namespace) -> command.Findings:
    notes = []
    if options.generated:
        with Workers() as workers:
            if not (arch := local_arch(workers)):
                raise CannotRunError("no NVIDIA GPU was found", "Without --generated, none is needed.")
            seeds = range(options.seed, options.seed + options.generated)
            modules = [
                seeds[at : at + _KERNELS_PER_MODULE] for at in range(0, len(seeds), _KERNELS_PER_MODULE)
            ]
            builds = command.in_processes(partial(generated_builds, arch), modules)
            rows = [row for built in builds for row in _run(workers, *built)]
            controls = sum(_CONTROL in row.other_bytes for row in rows)
            notes.append(f"Run on {gpu_name(workers)}, where {_CONTROL} changes the bytes of {controls}.")
    else:
        files = command.chosen_kernels(options).items()
        kernels = [(name, file) for name, file in files if has_contractible(file.read_text(encoding="utf-8"))]
        rows = list(command.in_processes(partial(_corpus_row, options.arch), kernels))
        notes.append(f"Another {len(files) - len(rows)} have nothing to pin.")
    pinned = [row for row in rows if not row.refusal]
    changed = [row for row in pinned if not row.same_machine_code]
    slowest, same = max((row.seconds for row in rows), default=0), len(pinned) - len(changed)
    return command.Findings(
        table=[["kernel with other machine code", "registers", "instructions"], *map(_cells, changed)],
        notes=[
            *(f"{row.kernel} is refused: {row.refusal}." for row in rows if row.refusal),
            f"{len(pinned)} of {len(rows)} are pinned, {same} with the same machine code.",
            *notes,
            f"The slowest took {slowest:.1f} s, with {Ptxas().description}.",
        ],
        misses=list(misses(rows, bool(options.generated))),
        figures={"tools": Ptxas().description, "kernels": rows},
    )


def _cells(row: Row) -> list[str]:
    return [row.kernel, command.change(*row.registers), command.change(*row.instructions)]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.roundings", "Pin the roundings of the corpus, or of random kernels.")
    command.add_corpus_options(parser)
    parser.add_argument("--arch", help="for the corpus (default: each kernel's own)")
    parser.add_argument("--generated", type=int, metavar="N", help="run this many random kernels on the GPU")
    parser.add_argument("--seed", type=int, default=0, help="of the first random kernel")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
