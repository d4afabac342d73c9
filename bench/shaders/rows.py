"""One shader through `optimize`, plain and forced, and through `spirv-opt -O`.

Every module is validated and compiled again here, so that nothing rests on regfuse's word.
"""

import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import regfuse
from bench.corpus.shaders import ENVIRONMENT, run_spirv_tool
from bench.shader_examples import ARCH
from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.tools.validator import validate
from regfuse.support.workers import Workers
from regfuse.targets.backend import Resources
from regfuse.targets.vulkan.driver_selection import backend_for

MODES = ("plain", "force")
RIVAL = "spirv-opt -O"


@dataclass(kw_only=True)
class Row:
    name: str
    built: dict[str, Resources] = field(default_factory=dict)  # "input", each mode, and the rival
    applied: dict[str, list[str]] = field(default_factory=dict)  # by mode, as are the verdicts
    verdicts: dict[str, str] = field(default_factory=dict)
    seconds: float | None = None  # of plain `optimize`, with the start of its workers
    problems: list[str] = field(default_factory=list)

    def waves_gained(self, by: str) -> int:
        """Negative for a loss, and 0 after a failure."""
        return (self.built[by].waves or 0) - (self.built["input"].waves or 0) if by in self.built else 0


def measure(name: str, source: Path, should_verify: bool = False) -> Row:
    row, data = Row(name=name), source.read_bytes()
    with Workers() as workers:
        backend, _, _ = backend_for(workers, ARCH)

        def build(label: str, module: bytes) -> None:
            validate(module, ENVIRONMENT)
            (row.built[label],) = backend.compile(module, ARCH).kernels.values()

        build("input", data)
        build(RIVAL, run_spirv_tool("spirv-opt", data, "-O"))
        for step in ("round trip", *MODES):
            try:
                if step == "round trip":
                    row.problems += round_trip_problems(data)
                    continue
                started = time.monotonic()
                result = regfuse.optimize(data, arch=ARCH, force=step == "force")
                row.seconds = time.monotonic() - started if step == "plain" else row.seconds
                assert isinstance(result.ir, bytes)
                build(step, result.ir)
                row.applied[step] = list(result.report.kernels[0].applied)
                found = problems(result, data, row.built["input"], row.built[step], may_lose=step == "force")
                row.problems += (f"{step}: {problem}" for problem in found)
                if should_verify:
                    _verify(row, step, data, result.ir)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                where = f"{Path(place.filename).name}:{place.lineno}"
                row.problems.append(f"{step}: {type(error).__name__} at {where}: {error}")
    return row


def round_trip_problems(data: bytes) -> Iterator[str]:
    program = SpirvProgram(data)
    yield from (f"{name} could not be read" for name in program.unreadable)
    if program.write({}) != data:
        yield "it changes though no function is written anew"
    validate(program.write(program.functions), ENVIRONMENT)


def problems(
    result: regfuse.Result, data: bytes, given: Resources, output: Resources, may_lose: bool
) -> Iterator[str]:
    (report,) = result.report.kernels
    yield from (remark for remark in report.remarks if "failed to build" in remark)
    for which, figures, used in (("input", report.before, given), ("output", report.after, output)):
        for name in ("registers", "spill_bytes", "stack_bytes", "waves"):
            if (reported := getattr(figures, name, None)) != (built := getattr(used, name)):
                yield f"the {which}'s {name} are reported as {reported}, and it builds to {built}"
    if not report.applied and result.ir != data:
        yield "nothing was rewritten, yet the module differs"
    losses = {
        "spills": output.spill_bytes > given.spill_bytes,
        "scalar spills": output.scalar_spill_bytes > given.scalar_spill_bytes,
        "scratch": output.stack_bytes > given.stack_bytes,
        "waves": (output.waves or 0) < (given.waves or 0),
    }
    yield from (f"it is worse in {what}" for what, is_lost in losses.items() if is_lost and not may_lose)


def _verify(row: Row, mode: str, data: bytes, output: bytes) -> None:
    if output == data:
        row.verdicts[mode] = "unchanged"
        return
    (kernel,) = regfuse.verify(data, output, device="cpu").kernels
    row.verdicts[mode] = kernel.verdict
    if kernel.verdict == "different":
        row.problems.append(f"{mode}: {kernel.reason}")
