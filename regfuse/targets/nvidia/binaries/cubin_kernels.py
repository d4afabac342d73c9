"""Each kernel's resources from a cubin alone, counted as `ptxas -v` counts them.

The driver's own attributes (`.nv.info`, which `cuobjdump -elf` prints by name) give all but the spills. For
those, ptxas 12.8 and later mark each instruction that spills or refills, and the marked stores are added up.
"""

import hashlib
import re
import struct
from collections import defaultdict
from dataclasses import dataclass
from io import BytesIO
from math import prod

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section, SymbolTableSection

from regfuse.ssa.function import LaunchBounds
from regfuse.support.errors import InputError
from regfuse.support.wording import listed
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.assemblers.ptxas import SYSTEM_CALL
from regfuse.targets.nvidia.assemblers.resources import stack_depths
from regfuse.targets.nvidia.binaries.call_frames import Frames, read_frames
from regfuse.targets.nvidia.binaries.cubin import REGISTER_COUNT, attributes, call_graph, is_whole
from regfuse.targets.nvidia.binaries.kernel import BuiltKernel

# EIATTR_...
_MAX_THREADS, _REQNTID, _FRAME_SIZE, _MIN_STACK_SIZE, _NUM_BARRIERS, _ANNOTATIONS = 5, 16, 17, 18, 76, 85
_CUDA_API_VERSION, _FIRST_TO_MARK = 55, 128  # 128 is 12.8
_ACCELERATOR_TARGET = 9  # in .nv.compat: the `a` of sm_90a
_SPILL_REFILL = 1
_UNBOUNDED = 0xFFFFFFFF
_ST_OTHER, _ENTRY = 5, 0x10  # a byte of a symbol, and its bit that marks a kernel
_STL, _STORE_BYTES = 0x187, (1, 1, 2, 2, 4, 8, 16, 32)  # an opcode's low 9 bits; by bits 73 to 75
_RESERVED_SHARED_BYTES = 1024
_NO_FLAGS = re.compile(r"(?<!\S)(?:-v|-arch \S+|-m \d+)(?!\S)")  # regfuse gives these itself


@dataclass(frozen=True)
class _Function:
    """A code section: a kernel with its own copies of device functions, or one device function."""

    code: bytes
    registers: int
    frames: int  # of all the functions in it
    barriers: int
    spill_bytes: int | None
    attributes: dict[int, bytes]


@dataclass(frozen=True)
class Cubin:
    arch: str
    is_relocatable: bool
    kernels: list[BuiltKernel]


def read_cubin(cubin: bytes) -> Cubin:
    try:
        if is_whole(cubin):
            return _Reader(cubin).cubin()
    except (ELFError, struct.error, LookupError, TypeError, ValueError, OverflowError):
        pass
    raise InputError("this cubin is cut short or damaged", "Build it again.")


class _Reader:
    def __init__(self, data: bytes) -> None:
        elf = ELFFile(BytesIO(data))
        self._sections: dict[str, Section] = {}
        names = []
        for section in elf.iter_sections():
            self._sections[section.name] = section
            names.append(section.name)
        self._is_relocatable = elf["e_type"] == "ET_REL"
        self._read_header(elf)
        table = self._sections[".symtab"]
        symbols = list(table.iter_symbols()) if isinstance(table, SymbolTableSection) else []
        self._calls = call_graph(self._data(".nv.callgraph"), [symbol.name for symbol in symbols])
        self._counts: dict[int, dict[str, int]] = {REGISTER_COUNT: {}, _FRAME_SIZE: {}, _MIN_STACK_SIZE: {}}
        for kind, value in attributes(self._data(".nv.info")):
            if kind in self._counts:
                symbol, count = struct.unpack("<II", value)
                self._counts[kind][symbols[symbol].name] = count
        self._entries: list[str] = []
        code, may_save = dict[str, bytes](), set[str]()
        for number, each in enumerate(symbols):
            if each["st_info"]["type"] != "STT_FUNC" or each["st_shndx"] == "SHN_UNDEF":
                continue
            name = names[each["st_shndx"]].removeprefix(".text.")
            code[name] = self._data(f".text.{name}")
            sizes = self._counts[_FRAME_SIZE]
            sizes[name] = max(sizes.get(name, 0), sizes.get(each.name, 0))
            # The library splits this byte into the fields that other machines have there.
            if data[table["sh_offset"] + table["sh_entsize"] * number + _ST_OTHER] & _ENTRY:
                self._entries.append(each.name)
            elif self._may_use_stack(code[name][each["st_value"] :][: each["st_size"]]):
                may_save.add(name)
        frames = read_frames(data) if may_save else {}
        self._functions = {
            name: self._function(name, code[name], frames.get(name) if name in may_save else Frames())
            for name in code
        }

    def cubin(self) -> Cubin:
        frames = {name: (function.frames, 0) for name, function in self._functions.items()}
        kernels = [self._kernel(name, stack_depths(name, self._calls, frames)) for name in self._entries]
        return Cubin(self._arch, self._is_relocatable, kernels)

    def _read_header(self, elf: ELFFile) -> None:
        flags, note = elf["e_flags"], self._data(".note.nv.tkinfo").decode(errors="replace")
        if elf["e_ident"]["EI_ABIVERSION"] < 8:
            self._capability, is_specific = flags & 0xFF, flags & 0x800
            self._release = divmod(elf["e_version"], 10) if isinstance(elf["e_version"], int) else (0, 0)
        else:
            compatibility = dict(attributes(self._data(".nv.compat")))
            self._capability = flags >> 8 & 0xFF
            is_specific = flags & 8 or any(compatibility.get(_ACCELERATOR_TARGET, b""))
            release = re.search(r"release (\d+)\.(\d+)", note)
            self._release = (int(release[1]), int(release[2])) if release else (0, 0)
        command = re.search(r"\0ptxas\0.*\0([^\0]*-arch [^\0]*)", note, re.DOTALL)
        self._flags = tuple(_NO_FLAGS.sub("", command[1]).split()) if command else None
        is_family = f"sm_{self._capability}f" in note
        self._arch = f"sm_{self._capability}{'a' if is_specific else 'f' if is_family else ''}"

    def _function(self, name: str, code: bytes, frames: Frames | None) -> _Function:
        section, found = self._sections[f".text.{name}"], defaultdict[int, bytes](bytes)
        for kind, value in attributes(self._data(f".nv.info.{name}")):
            found[kind] += value
        stack = max(self._counts[_FRAME_SIZE].get(name, 0), frames.stack_bytes if frames else 0)
        spills = None if stack else 0
        if stack and frames and (marked := self._marked_stores(code, found)) is not None:
            spills = marked + frames.saved_bytes
        return _Function(
            code=code,
            # CUDA 12 and earlier have these two in the section's header.
            registers=self._counts[REGISTER_COUNT].get(name, section["sh_info"] >> 24),
            barriers=int.from_bytes(found[_NUM_BARRIERS], "little") or section["sh_flags"] >> 20 & 0x1F,
            frames=stack,
            spill_bytes=spills,
            attributes=found,
        )

    def _may_use_stack(self, code: bytes) -> bool:
        return self._capability < 70 or any(low & 0x1FF == _STL for low, _ in struct.iter_unpack("<QQ", code))

    def _marked_stores(self, code: bytes, found: dict[int, bytes]) -> int | None:
        # A linked cubin may hold functions from several releases.
        annotations, release = found[_ANNOTATIONS], int.from_bytes(found[_CUDA_API_VERSION], "little")
        # Before sm_70, instructions have another encoding.
        if (self._capability < 70) if annotations else (release < _FIRST_TO_MARK):
            return None
        total = 0
        for kind, offset in struct.iter_unpack("<II", annotations[: len(annotations) // 8 * 8]):
            if kind != _SPILL_REFILL:  # its length is unknown, and so is all that follows
                return None
            low, high = struct.unpack_from("<QQ", code, offset)
            total += _STORE_BYTES[high >> 9 & 7] if low & 0x1FF == _STL else 0
        return total

    def _kernel(self, name: str, depths: dict[str, int]) -> BuiltKernel:
        own, reached = self._functions[name], [self._functions[each] for each in sorted(depths)]
        spills = [function.spill_bytes for function in reached]
        # With recursion the total is unknown, and one frame of each function is the least that it can be.
        total = self._counts[_MIN_STACK_SIZE].get(name, 0) % _UNBOUNDED
        called = {callee for each in depths for callee in self._calls.get(each, ())} - self._functions.keys()
        missing = sorted(each for each in called if self._is_relocatable and not SYSTEM_CALL.fullmatch(each))
        exact, most = (own.attributes.get(kind) for kind in (_REQNTID, _MAX_THREADS))
        return BuiltKernel(
            name=name,
            arch=self._arch,
            resources=Resources(
                registers=max(function.registers for function in reached),
                spill_bytes=sum(filter(None, spills)),
                stack_bytes=total or own.frames + max(depths.values()),
                shared_bytes=self._shared_bytes(name),
                barriers=max(function.barriers for function in reached),
            ),
            launch=LaunchBounds(
                exact=struct.unpack("<III", exact) if exact else None,
                max_threads=prod(struct.unpack("<III", most)) if most else None,
            ),
            release="{}.{}".format(*self._release) if any(self._release) else None,
            flags=self._flags,
            code_hash=hashlib.sha256(b"".join(function.code for function in reached)).hexdigest()[:16],
            is_relocatable=self._is_relocatable,
            unknown=("spill_bytes",) if None in spills else (),
            incomplete=f"it calls {listed(missing, most=3)}, which is not linked yet" if missing else None,
        )

    def _shared_bytes(self, name: str) -> int:
        """From sm_90 on, a linked kernel's section starts with the driver's part."""
        section = self._sections.get(f".nv.shared.{name}")
        reserved = _RESERVED_SHARED_BYTES if self._capability >= 90 and not self._is_relocatable else 0
        return max(0, int(section["sh_size"]) - reserved) if section else 0

    def _data(self, name: str) -> bytes:
        return bytes(self._sections[name].data()) if name in self._sections else b""
