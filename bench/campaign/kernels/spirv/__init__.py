"""Prints a kernel's tree as a Vulkan compute shader, in the styles that real compilers emit.

Each workgroup runs the kernel with a count of its own, so one dispatch does the work of several launches.
"""

import subprocess

from bench.campaign.kernels import tree
from bench.campaign.kernels.spirv.glslang import GlslangFunction
from bench.campaign.kernels.spirv.module import Module
from bench.campaign.kernels.spirv.rust import RustFunction
from regfuse.formats.spirv.tools.khronos import find_tool

# The printers keep everything in function variables, and spirv-opt makes the phis.
_STYLES: dict[str, tuple[type[GlslangFunction | RustFunction], str, tuple[str, ...]]] = {
    "variables": (GlslangFunction, "1.5", ()),
    "optimized": (GlslangFunction, "1.3", ("-O",)),
    "rust": (RustFunction, "1.3", ("--ssa-rewrite", "--eliminate-dead-code-aggressive")),
}
STYLES = tuple(_STYLES)


def to_assembly(kernel: tree.Function, style: str) -> str:
    printer, version, _ = _STYLES[style]
    module = Module(version)
    printer(module, kernel, is_kernel=True)
    return module.text()


def to_spirv(kernel: tree.Function, style: str) -> bytes:
    _, version, passes = _STYLES[style]
    data = _run("spirv-as", to_assembly(kernel, style).encode(), "--target-env", f"spv{version}")
    return _run("spirv-opt", data, *passes) if passes else data


def _run(tool: str, data: bytes, *options: str) -> bytes:
    done = subprocess.run([find_tool(tool), *options, "-", "-o", "-"], input=data, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout
