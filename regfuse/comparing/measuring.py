"""Builds a module as it stands, as `optimize` builds its baseline, and takes its figures and the time."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod

from regfuse.comparing.model import Measured, Module
from regfuse.formats import spirv
from regfuse.formats.llvm import toolchain
from regfuse.formats.spirv.interface import EntryPoint, entry_points
from regfuse.inputs import Input, declared_arch
from regfuse.search.judges import Judge
from regfuse.search.judges.nvidia import CudaJudge
from regfuse.search.judges.shader import shader_judge
from regfuse.search.llvm_targets import open_target
from regfuse.search.options import Options
from regfuse.search.scope import selected_kernels
from regfuse.search.shader_constants import assumed_values, fixed_values
from regfuse.search.summary import figures_of
from regfuse.ssa.function import LaunchBounds
from regfuse.targets.amd import architectures as amd
from regfuse.targets.backend import Build
from regfuse.targets.nvidia import architectures as nvidia
from regfuse.targets.nvidia.default_arch import starting_arch
from regfuse.targets.nvidia.ptxas import Ptxas
from regfuse.targets.vulkan.backends import backend_for
from regfuse.targets.vulkan.pipelines import STAGES
from regfuse.workers import Workers

_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_PTX_ENTRY = re.compile(r"\.entry\s+([\w$%]+)([^{;]*)")


@dataclass(frozen=True, kw_only=True)
class _Built:
    build: Build
    seconds: float
    arch: str
    backend: str
    judges: Mapping[str, Judge]
    constants: frozenset[str] = frozenset()
    shared_bytes: int | None = None
    unmeasured: Mapping[str, str] = field(default_factory=dict)


def measure(
    options: Options, other_arch: str | None, workers: Workers, given: Input
) -> tuple[Module, frozenset[str]]:
    """Also returns which of the options' specialization constants the module has.

    A module that names no architecture is built for `other_arch`, that of the one it is compared with.
    """
    build = _spirv if spirv.is_spirv(given.data) else _ptx if _is_ptx(given.data) else _llvm
    built = build(workers, given.data, options, other_arch)
    # An emptied file must not pass as "all removed".
    selected_kernels([*built.judges, *built.unmeasured], None)
    kernels = (
        Measured(
            name=name,
            input=given.name,
            figures=figures_of(built.judges[name], built.build.kernels[name]),
            arch=built.arch,
            backend=built.backend,
            block_threads=built.judges[name].threads,
            block_assumed=built.judges[name].assumes_block,
            block_guessed=built.judges[name].launch.threads is None,
            dynamic_shared_bytes=built.shared_bytes,
        )
        for name in built.judges
    )
    module = Module(
        input=given.name,
        kernels=tuple(kernels),
        unmeasured=built.unmeasured,
        backend=built.backend,
        compile_seconds=round(built.seconds, 4) if built.judges else None,
    )
    return module, built.constants


def _llvm(workers: Workers, data: bytes, options: Options, other_arch: str | None) -> _Built:
    default = None if declared_arch(data) or other_arch not in nvidia.ARCHITECTURES else other_arch
    target = open_target(workers, data, options.arch, default)
    given, backend = target.given, target.uncached_backend()
    description = backend.description  # loads LLVM, which is not to be timed
    started = time.perf_counter()
    text = toolchain.run_o3(workers, given.text, target.arch) if given.is_unoptimized else given.text
    arch, build, _ = target.build(backend, text)
    return _Built(
        build=build,
        seconds=time.perf_counter() - started,
        arch=arch,
        backend=description,
        judges={
            name: target.judge(arch, launch, _fitting(options, launch), text, False)
            for name, launch in given.kernels.items()
            if name in build.kernels
        },
        shared_bytes=options.shared_bytes,
    )


def _ptx(workers: Workers, data: bytes, options: Options, _: str | None) -> _Built:
    text, ptxas = data.decode(errors="replace").rstrip("\0"), Ptxas()
    code = _COMMENT.sub(lambda found: found[1] or " ", text)
    arch = nvidia.architecture(starting_arch(workers, options.arch, declared_arch(code.encode()))[0])
    started = time.perf_counter()
    build = ptxas.assemble(text, arch.name)
    launches = {name: _ptx_bounds(header) for name, header in _PTX_ENTRY.findall(code)}
    return _Built(
        build=build,
        seconds=time.perf_counter() - started,
        arch=arch.name,
        backend=f"ptxas {ptxas.version}",
        judges={
            name: CudaJudge.for_kernel(arch, launch, _fitting(options, launch), "", False)
            for name, launch in launches.items()
            if name in build.kernels
        },
        shared_bytes=options.shared_bytes,
    )


def _spirv(workers: Workers, data: bytes, options: Options, other_arch: str | None) -> _Built:
    binary = spirv.load(data)
    entries = entry_points(binary).values()
    unmeasured = {
        e.name: f"no back end measures a {e.stage} shader" for e in entries if e.stage not in STAGES
    }
    known = {name for e in entries for each in e.spec_constants for name in (str(each.id), each.name)}
    stated = {name: value for name, value in options.specialization.items() if name in known}
    block = options.block if all(_can_take(entry, options.block) for entry in entries) else None
    fixed = fixed_values(entries, replace(options, specialization=stated, block=block))
    values = {**assumed_values(entries), **fixed}
    driver, arch, _ = backend_for(workers, options.arch or (other_arch if amd.is_amd(other_arch) else None))
    driver = replace(driver, cache=None)  # its time is reported
    binary = spirv.with_defaults(binary, values) if values else binary
    specialized = {name: entry for name, entry in entry_points(binary).items() if name not in unmeasured}
    started = time.perf_counter()
    build = Build(kernels={name: driver.measure(binary, entry) for name, entry in specialized.items()})
    seconds = time.perf_counter() - started
    return _Built(
        build=build,
        seconds=seconds,
        arch=arch,
        backend=driver.description,
        judges={name: shader_judge(arch, entry) for name, entry in specialized.items()},
        constants=frozenset(stated),
        unmeasured=unmeasured,
    )


def _fitting(options: Options, launch: LaunchBounds) -> Options:
    """One block size is given for many kernels, so it yields to what a kernel itself requires."""
    is_ruled_out = launch.exact or prod(options.block or ()) > (launch.max_threads or 1024)
    return replace(options, block=None) if is_ruled_out else options


def _can_take(entry: EntryPoint, block: tuple[int, int, int] | None) -> bool:
    axes = zip(entry.workgroup_spec_ids, entry.workgroup_size or (), block or (), strict=False)
    return all(id is not None or size == wanted for id, size, wanted in axes)


def _is_ptx(data: bytes) -> bool:
    return bool(re.search(rb"(?m)^[ \t]*\.version\s+\d", data)) and b"\ndefine " not in data


def _ptx_bounds(header: str) -> LaunchBounds:
    def dimensions(directive: str) -> list[int]:
        found = re.search(rf"\.{directive}\s+(\w+(?:\s*,\s*\w+)*)", header)
        return [int(size.strip().rstrip("U"), 0) for size in found[1].split(",")] if found else []

    required, largest = dimensions("reqntid"), dimensions("maxntid")
    x, y, z = [*required, 1, 1, 1][:3]
    return LaunchBounds((x, y, z) if required else None, prod(largest) if largest else None)
