"""Kernels with debug information, from source that a test writes."""

import io
import subprocess

from rich.console import Console

from regfuse.report.explanation import print_explanation
from tests.helpers.examples import IR, from_clang


def cuda(folder, text, *flags, name="k.cu"):
    """Line 1 includes the examples' prelude, so the text starts on line 2."""
    (folder / name).write_text(f'#include "prelude.h"\n{text.strip()}\n')
    (folder / "k.ll").write_bytes(from_clang(folder / name, f"-I{IR}", "-S", *(flags or ("-O3", "-g"))))
    return folder / "k.ll"


def shader(name, *flags, folder):
    """Built in another folder than the test's, so that only text in the module can be found."""
    command = [
        "glslangValidator",
        "--target-env",
        "vulkan1.1",
        *flags,
        f"{name}.comp",
        "-o",
        folder / "s.spv",
    ]
    subprocess.run(command, cwd=IR / "shaders", check=True, capture_output=True)
    return folder / "s.spv"


def printed(explanation, **options):
    console = Console(file=io.StringIO(), highlight=False, **options)
    print_explanation(console, explanation, verbose=True)
    return console.file.getvalue()


def registers_by_kind(peak):
    kinds = {values.kind for values in peak.live}
    return {kind: sum(values.registers for values in peak.live if values.kind == kind) for kind in kinds}
