"""`python -m bench.large_module`: what `optimize --kernel` pays for the rest of a 30 MB module of PTX.

The module is one corpus kernel, several hundred times under other names. Times are by the clock, for the
whole command with no cache, so they need an idle machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from bench import command
from bench.builds import ARCH
from regfuse.formats.ptx.outline import Outline, edited
from regfuse.support.errors import CannotRunError

KERNEL = "ggml/mul_mat_q_Q4_K_8_F"
MODULE_BYTES = 30_000_000
MOST_EXTRA_SECONDS = 3
_RUNS = 3


def amid_copies(ptx: str, size: int) -> str:
    """The module's one kernel, with as many copies before it as after it, and at least this size in all."""
    outline = Outline(ptx)
    (name,) = outline.kernels
    kernel, source = outline.definitions[name], outline.source(name)
    each_side = range(size // len(source) // 2 + 1)
    before, after = (
        "".join(f"\n{source.replace(name, f'{name}_{s}{n}')}\n" for n in each_side) for s in "ab"
    )
    return edited(ptx, [(kernel.start, kernel.start, before), (kernel.end, kernel.end, after)])


def _optimize(source: Path, kernel: str) -> tuple[float, Outline]:
    """The seconds that it took, and its output."""
    output = source.with_suffix(".out.ptx")
    words = [sys.executable, "-m", "regfuse", "optimize", str(source), "--kernel", kernel, "--arch", ARCH]
    started = time.perf_counter()
    done = subprocess.run(
        [*words, "-o", str(output)],
        env=os.environ | {"REGFUSE_CACHE_MB": "0"},
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - started
    if done.returncode:
        raise CannotRunError(f"optimize failed on {source.name}: {done.stderr.strip()}")
    return seconds, Outline(output.read_text(encoding="utf-8"))


def _findings(options: argparse.Namespace) -> command.Findings:
    alone = command.chosen_kernels(options, [KERNEL])[KERNEL].read_text(encoding="utf-8")
    modules = {"alone": Outline(alone), "large": Outline(amid_copies(alone, MODULE_BYTES))}
    (kernel,) = modules["alone"].kernels
    runs: dict[str, list[float]] = {name: [] for name in modules}
    outputs = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in [*modules] * _RUNS:
            (source := Path(folder, f"{name}.ptx")).write_text(modules[name].text, encoding="utf-8")
            seconds, outputs[name] = _optimize(source, kernel)
            runs[name].append(seconds)
    medians = {name: statistics.median(times) for name, times in runs.items()}
    extra, others = medians["large"] - medians["alone"], modules["large"].kernels.keys() - {kernel}
    checks = {
        f"the rest costs {extra:.1f} s, over {MOST_EXTRA_SECONDS}": extra <= MOST_EXTRA_SECONDS,
        "the kernel comes out differently": outputs["large"].source(kernel)
        == outputs["alone"].source(kernel),
        "other kernels were changed or lost": all(
            name in outputs["large"].kernels
            and outputs["large"].source(name) == modules["large"].source(name)
            for name in others
        ),
    }
    rows = [
        [name, f"{len(module.text) / 1e6:.1f}", str(len(module.kernels)), f"{medians[name]:.1f}"]
        for name, module in modules.items()
    ]
    return command.Findings(
        table=[["module", "MB", "kernels", "seconds"], *rows],
        notes=[f"For {KERNEL}, the rest of the module costs {extra:.1f} s, by medians of {_RUNS} runs."],
        misses=[miss for miss, is_met in checks.items() if not is_met],
        figures={"seconds": runs},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.large_module", "Time optimize --kernel in a large module of PTX.")
    command.add_cache_option(parser)
    parser.set_defaults(only=[])
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
