"""What AMDGPU's intrinsics, and the device library's queries of the launch, become on the host."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from regfuse.runtime.emulator.amdgcn import arithmetic, launch, waves
from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue

_PREFIX = "llvm.amdgcn."
_DEFAULT_ARCH = "gfx1030"
_TYPE_SUFFIXES = re.compile(r"(?:\.(?:v\d+)?(?:bf16|f16|f32|f64|i8|i16|i32|i64|p\d))+$")


class IntrinsicBody(NamedTuple):
    """How to build the host function that stands for an intrinsic."""

    build: Callable[[HostBuilder], HostValue | None]
    is_for_one_call: bool = False  # lanes meet only those at the same call


@dataclass(frozen=True)
class Amdgcn:
    """The AMD GPU that a module is for: its wave, and the layout of its implicit arguments."""

    wave: waves.Wave
    code_object_version: int

    @staticmethod
    def of(printed: str, default_arch: str | None) -> "Amdgcn | None":
        """None for a module that isn't AMD's. `default_arch` counts where it names none itself."""
        if not re.search(r'^target triple = "amdgcn-', printed, re.MULTILINE):
            return None
        named = re.search(r'"target-cpu"="(gfx\w+)', printed)
        arch = named[1] if named else default_arch or _DEFAULT_ARCH
        stated = re.search(r'"target-features"="[^"]*\+wavefrontsize(32|64)', printed)
        lanes = int(stated[1]) if stated else 32 if arch.startswith("gfx1") else 64
        version = re.search(r'!"amdhsa_code_object_version", i32 (\d+)', printed)
        wave = waves.Wave(lanes, permuted_lanes=32 if arch.startswith(("gfx10", "gfx11")) else lanes)
        return Amdgcn(wave, int(version[1]) if version else launch.FIRST_CODE_OBJECT_WITH_SIZES)

    def body(self, callee: str, arguments: list[str], site: int) -> IntrinsicBody | None:
        """The body of a function that stands for this call, if the callee is known."""
        name = callee.removeprefix(_PREFIX)
        if callee.startswith(_PREFIX) and name not in arithmetic.INTRINSICS:
            name = _TYPE_SUFFIXES.sub("", name)
        elif not callee.startswith((_PREFIX, "__ockl_", "_Z")):
            return None
        if exchange := waves.EXCHANGES.get(name):
            immediates = [argument.rpartition(" ")[2] for argument in arguments]
            return IntrinsicBody(
                lambda code: exchange(waves.LaneExchange(code, self.wave, site, immediates)), True
            )
        if own := waves.LANE_WISE.get(name):
            return IntrinsicBody(partial(own, wave=self.wave))
        body = arithmetic.INTRINSICS.get(name) or launch.query(name, self.code_object_version)
        return IntrinsicBody(body) if body else None
