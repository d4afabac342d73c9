"""An LLVM module as a `Program`. Only function bodies are modelled; all other text stays as it is."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache

from regfuse.formats.llvm.amdgcn import is_amdgcn
from regfuse.formats.llvm.constants import Constants
from regfuse.formats.llvm.context import ModuleContext
from regfuse.formats.llvm.metadata import Metadata
from regfuse.formats.llvm.payloads import FunctionHeader
from regfuse.formats.llvm.reader.function import read_function
from regfuse.formats.llvm.types import LlvmTypes
from regfuse.formats.llvm.writer.additions import LlvmAdditions
from regfuse.formats.llvm.writer.function import FunctionWriter
from regfuse.formats.llvm.writer.memory import next_global_number
from regfuse.formats.program import Constraints, UnreadableError
from regfuse.ssa.function import Function, LaunchBounds
from regfuse.ssa.opcodes import Opcode

_DEFINITION = re.compile(r"^define .*\n(?:[^}\n].*\n|\n)*+\}", re.MULTILINE)


class LlvmProgram:
    """A module, read from text as llvmlite prints it, where no local value shares its name with a type."""

    def __init__(self, text: str, waves_by_registers: Mapping[int, int] | None = None) -> None:
        """AMD states a register budget as a number of waves, which `waves_by_registers` gives."""
        self.text, self.is_amdgcn = text, is_amdgcn(text)
        groups = dict(re.findall(r"^attributes (#\d+) = \{ (.*) \}$", text, re.MULTILINE))
        headers = [
            FunctionHeader.parse(line) for line in re.findall(r"^(?:define|declare) .*$", text, re.MULTILINE)
        ]
        attributes = {
            header.name: " ".join(groups.get(group, "") for group in re.findall(r"#\d+", header.after))
            for header in headers
        }
        defined = [header for header in headers if header.before.startswith("define ")]
        self._definitions = dict(zip((h.name for h in defined), _DEFINITION.finditer(text), strict=True))
        types = LlvmTypes(text)
        self._context = ModuleContext(
            types,
            Constants(text, types),
            Metadata(text),
            groups,
            attributes,
            frozenset(self._definitions),
            self.is_amdgcn,
            waves_by_registers or {},
        )
        self._next_global = next_global_number(text)
        self._next_group = 1 + max((int(group[1:]) for group in groups), default=-1)
        self.kernels: dict[str, LaunchBounds] = {
            header.name: self._context.launch_bounds(header) for header in defined if header.is_kernel
        }
        self.functions: dict[str, Function] = {}
        self.unreadable: dict[str, str] = {}
        for name, definition in self._definitions.items():
            try:
                if "blockaddress(" in text:
                    raise UnreadableError("blockaddress")
                self.functions[name] = read_function(self._context, definition[0])
            except UnreadableError as error:
                self.unreadable[name] = f"it uses {error}"

    @cached_property
    def is_unoptimized(self) -> bool:
        """Whether a kernel is `optnone`, or a scalar variable is still in memory, as front ends leave it."""
        if any(" optnone " in f" {self._context.function_attributes[name]} " for name in self.kernels):
            return True
        return any(map(_keeps_variable_in_memory, self.functions.values()))

    def write(self, rewritten: Mapping[str, Function]) -> bytes:
        additions = self._no_additions()
        pieces, copied = [], 0
        for name, definition in self._definitions.items():
            if name in rewritten:
                pieces.append(self.text[copied : definition.start()])
                pieces.append(FunctionWriter(self._context, additions, rewritten[name]).text())
                copied = definition.end()
        return "".join([*pieces, self.text[copied:], *(f"{line}\n" for line in additions.lines)]).encode()

    def excerpt(self, rewritten: Mapping[str, Function]) -> bytes:
        additions = self._no_additions()
        texts = {name: FunctionWriter(self._context, additions, f).text() for name, f in rewritten.items()}
        changed = (text for name, text in texts.items() if text != self._definitions[name][0])
        return "\n".join([*changed, *additions.lines]).encode()

    def _no_additions(self) -> LlvmAdditions:
        return LlvmAdditions(self._context.metadata.next_number, self._next_group, self._next_global)


@lru_cache(maxsize=1)
def constraints_of(text: str) -> Constraints:
    """The constraints of all the module's kernels together: searching for each would be quadratic."""
    return Constraints(
        needs_exact_registers="setmaxnreg" in text,
        has_dynamic_shared=bool(re.search(r"(?m)^@.* = external .*addrspace\(3\) global", text)),
        reads_shared_size="total_smem_size" in text or "aggr_smem_size" in text,
        least_blocks=max(map(int, re.findall(r'"nvvm\.minctasm"="(\d+)"', text)), default=1),
    )


def _keeps_variable_in_memory(function: Function) -> bool:
    storages = [operation for operation in function.blocks[0].operations if operation.opcode is Opcode.LOCAL]
    users = function.users() if storages else {}
    plain = (Opcode.LOAD, Opcode.STORE, Opcode.LIFETIME)
    return any(
        any(user.opcode is Opcode.LOAD for user in users[storage])
        and all(user.opcode in plain and storage not in user.operands[1:] for user in users[storage])
        for storage in storages
    )
