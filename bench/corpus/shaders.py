"""ggml's Vulkan compute shaders, as `glslc -O` compiles them, in `spv/ggml/NAME.spv`.

The folder appears whole or not at all. Specialization constants keep their defaults, but for a size of one.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.corpus.build import move_into_place
from bench.corpus.packages import Store
from bench.corpus.sources import ggml
from bench.corpus.tools import Tool, require
from regfuse.formats.spirv.reflection.entry_points import entry_points
from regfuse.formats.spirv.tools.khronos import find_tool
from regfuse.formats.spirv.tools.validator import validate
from regfuse.formats.spirv.transforms.specialization import with_defaults
from regfuse.support.errors import CannotRunError

PACKAGE = ggml.PACKAGE
ENVIRONMENT = "vulkan1.2"

_SHADERC = 2026, 3  # Debian 12's lacks extensions that the shaders use
_HOW_TO_INSTALL = (
    "run `micromamba create -p FOLDER -c conda-forge shaderc={}.{}` and put FOLDER/bin first on the PATH"
).format(*_SHADERC)
GLSLC = Tool("glslc", _HOW_TO_INSTALL)

_FLOATS = (
    "FLOAT_TYPE=float FLOAT_TYPEV2=vec2 FLOAT_TYPEV4=vec4 FLOAT_TYPEV8=mat2x4 "
    "ACC_TYPE=float ACC_TYPEV2=vec2 ACC_TYPEV4=vec4 D_TYPE=float"
)
_ON_FLOATS = (
    *("argsort", "argsort_large", "conv_transpose_1d", "cumsum", "flash_attn_split_k_reduce"),
    *("gated_delta_net", "gla", "group_norm", "im2col", "im2col_3d", "l2_norm", "norm", "pool2d"),
    *("quantize_q8_1", "rms_norm", "rms_norm_back", "soft_max", "soft_max_back", "solve_tri"),
    *("ssm_conv", "ssm_scan", "sum_rows", "topk_argsort", "topk_moe", "topk_nary_search"),
    *("topk_radix_select", "upscale", "wkv6", "wkv7"),
)
_VECTOR = "B_TYPE=float B_TYPEV2=vec2 B_TYPEV4=vec4"
# For each family: its shaders' prefix, its source, further definitions, and its formats of weights.
_QUANTIZED = (
    ("mul_mat_vec", "mul_mat_vec", _VECTOR, "q4_0 q5_1 q8_0"),
    ("mul_mat_vec", "mul_mat_vec_{}", _VECTOR, "q2_k q3_k q4_k q5_k q6_k"),
    ("mul_mat_vec", "mul_mat_vec_{}", _VECTOR, "iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq3_xxs iq3_s iq4_xs"),
    ("dequant", "dequant_{}", "", "q2_k q3_k q4_k q6_k iq2_s iq3_s"),
    ("copy_to", "copy_to_quant", "S_TYPE=float", "q4_0 q5_0 iq4_nl"),
    ("mul_mmq", "mul_mmq", "", "q4_0 q4_k q6_k"),
    ("mul_mm", "mul_mm", "LOAD_VEC_A=4 LOAD_VEC_B=4 B_TYPE=vec4 B_TYPE_SCALAR=float B_TYPEV4=vec4", "f32"),
)


def _variants() -> Iterator[tuple[str, tuple[str, str]]]:
    for name in _ON_FLOATS:
        yield name, (name, "A_TYPE=float B_TYPE=float")
    for prefix, source, definitions, formats in _QUANTIZED:
        for weights in formats.split():
            yield f"{prefix}_{weights}", (source.format(weights), f"DATA_A_{weights.upper()}=1 {definitions}")


VARIANTS = dict(sorted(_variants()))  # each shader's source and definitions


def folder(cache: Path) -> Path:
    return cache / "spv" / "ggml"


def built(cache: Path) -> dict[str, Path]:
    return {name: file for name in VARIANTS if (file := folder(cache) / f"{name}.spv").is_file()}


def is_built(cache: Path) -> bool:
    return len(built(cache)) == len(VARIANTS)


def compiler() -> str:
    """Which shaderc is on the PATH. Raises unless it is recent enough."""
    require([*PACKAGE.tools, GLSLC])
    found = re.match(r"shaderc v?(\d+)\.(\d+)", GLSLC.run("--version").decode(errors="replace"))
    if not found or (int(found[1]), int(found[2])) < _SHADERC:
        which = found[0] if found else "of an unknown version"
        cause = "the shaders need shaderc {}.{} or later, and glslc is {}".format(*_SHADERC, which)
        raise CannotRunError(cause, f"To get one, {_HOW_TO_INSTALL}.")
    return found[0]


def build(cache: Path, store: Store, on_shader: Callable[[str], None]) -> None:
    sources = store.unpacked(PACKAGE) / "src/ggml-vulkan/vulkan-shaders"
    staged = store.scratch / "shaders.new"
    staged.mkdir()
    for name, (source, definitions) in VARIANTS.items():
        flags = ["-fshader-stage=compute", f"--target-env={ENVIRONMENT}", "-O"]
        flags += [f"-D{definition}" for definition in f"{_FLOATS} {definitions}".split()]
        data = with_usable_workgroup(GLSLC.run(*flags, sources / f"{source}.comp", "-o", "-"))
        validate(data, ENVIRONMENT)
        (staged / f"{name}.spv").write_bytes(data)
        on_shader(name)
    move_into_place(staged, folder(cache))


def with_usable_workgroup(data: bytes) -> bytes:
    """With the size that regfuse measures at as its default, so that other tools measure there too."""
    likely = entry_points(data)["main"].likely_workgroup()
    return with_defaults(data, likely) if likely else data


def run_spirv_tool(name: str, data: bytes, *options: str) -> bytes:
    return Tool(find_tool(name), "it comes with regfuse").run(*options, "-", "-o", "-", stdin=data)
