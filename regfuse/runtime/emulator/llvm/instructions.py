"""Rewrites a device function's instructions so that the host has no freedom in running them.

Nothing is left that a code generator could exploit or decide by its register allocation: no flags,
no undefined values, no NaN payloads, no unwritten stack. So equivalent modules give equal bytes.
"""

import re

from regfuse.runtime.emulator.amdgcn.intrinsics import Amdgcn
from regfuse.runtime.emulator.execution.memory import JUNK_BYTE, junk
from regfuse.runtime.emulator.host.abi import FaultCode
from regfuse.runtime.emulator.host.ir_builder import UntranslatableError
from regfuse.runtime.emulator.llvm.helpers import Helpers
from regfuse.runtime.emulator.llvm.intrinsics import IGNORED, NAN_PRODUCING, host_intrinsic
from regfuse.runtime.emulator.llvm.module_text import ModuleText, leading_type, split_list
from regfuse.support.errors import CannotRunError

_LICENCES = re.compile(
    r" (?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|nuw|nsw|nusw|exact|disjoint|nneg|samesign|inbounds"
    r"|(?:must|no)?tail|noundef|nonnull|inreg|(?:range|nofpclass)\([^)]*\))(?= )| #\d+| syncscope\(\S+\)"
)
_UNDEFINED = re.compile(r"(?P<type>(?<=[ (<\[])i(?P<bits>\d+))? (?:undef|poison)\b")
_INSTRUCTION = re.compile(r"  (?:(?P<result>%\S+) = )?(?P<opcode>\w+) ?(?P<rest>.*)")
_CALL = re.compile(
    r"(?:(?:fastcc|coldcc|ptx_device|zeroext|signext|noalias|align \d+|dereferenceable\w*\(\d+\)) )*"
    r'(?P<type>.*?) (?:asm (?:\w+ )*(?P<assembly>"\d+"), (?P<constraints>"\d+")|(?P<callee>@device\.\d+))'
    r"\((?P<arguments>.*)"
)
_FLOAT_RESULTS = {"fadd", "fsub", "fmul", "fdiv", "frem"}
_DIVISIONS = {"udiv", "sdiv", "urem", "srem"}


class InstructionRewriter:
    def __init__(self, module: ModuleText, amdgcn: Amdgcn | None) -> None:
        self._module = module
        self._narrow_spaces = re.findall(r"-p(\d+):32", module.data_layout)
        self._is_amdgcn = amdgcn is not None
        self._temporaries = 0
        self._function = ""
        self.helpers = Helpers(amdgcn)

    def rewrite(self, name: str, function: str) -> str:
        self._function = function
        try:
            return "\n".join(map(self._line, _LICENCES.sub("", function).split("\n")))
        except UntranslatableError as construct:
            remedy = "Compare the two builds on an AMD GPU yourself." if self._is_amdgcn else "Use a GPU."
            raise CannotRunError(f"{name} uses {construct}, which can't run on the CPU", remedy) from None

    def _line(self, line: str) -> str:
        if "undef" in line or "poison" in line:
            line = _define_values(line)
        parts = _INSTRUCTION.match(line)
        if not parts:
            return line
        result, opcode, rest = parts.groups()
        if opcode == "call":
            return self._call(line, result, rest)
        self._check_addresses(line)
        if re.search(r"addrspace\([789]\)", line) and self._is_amdgcn:
            raise UntranslatableError("a buffer pointer")
        if opcode in _FLOAT_RESULTS:
            return self._with_one_nan(result, leading_type(rest), f"{opcode} {rest}")
        if opcode in _DIVISIONS:
            type_ = leading_type(rest)
            dividend, divisor = split_list(rest)[0]
            divide = self.helpers.division(opcode, type_)
            return f"  {result} = call {type_} {divide}({dividend}, {type_} {divisor})"
        if opcode == "alloca":
            return f"{line}\n{self._fill_with_junk(result, rest)}"
        if opcode == "getelementptr" and self._narrow_spaces:
            return self._wrapping_offset(result, rest) or line
        if opcode == "unreachable":
            return f"  call void @regfuse.fault(i64 {FaultCode.UNREACHABLE}, i64 0, i64 0, i64 0)\n{line}"
        if opcode == "inttoptr" and rest.endswith("addrspace(5)") and "5" in self._narrow_spaces:
            raise UntranslatableError("a private pointer made from an integer")
        if opcode in ("load", "store"):
            self._check_pointer_width(rest)
        if opcode in ("atomicrmw", "cmpxchg") or rest.startswith(("volatile ", "atomic ")):
            return f"  call void @regfuse.pause()\n{line}"
        return line

    def _call(self, line: str, result: str | None, rest: str) -> str:
        call = _CALL.match(rest)
        callee = self._module.symbols[call["callee"]] if call and call["callee"] else None
        if not call or (callee and not callee.text.startswith("declare")):
            self._check_addresses(line)
            return line.replace(" ptx_device ", " ")
        if callee and IGNORED.match(callee.name):
            return ""
        self._check_addresses(call["arguments"])
        arguments = split_list(call["arguments"])[0]
        signature = leading_type(call["type"]), tuple(map(leading_type, arguments))
        if not callee:
            assembly, constraints = map(self._module.literal, call.group("assembly", "constraints"))
            try:
                target = self.helpers.assembly(assembly, constraints, signature)
            except UntranslatableError:
                # CUDA's headers read registers such as `envreg` for objects that then go unused.
                if " sideeffect " in line or "~{memory}" in constraints or self._matters(result):
                    raise
                return f"  {result} = freeze {signature[0]} zeroinitializer"
        elif callee.name == "vprintf" and not self._matters(result):
            return f"  {result} = freeze i32 0"  # what a kernel prints is no part of its outcome
        else:
            target = host_intrinsic(callee.name) or self.helpers.external(callee.name, signature, arguments)
        instruction = f"call {signature[0]} {target}({', '.join(arguments)})"
        if result and NAN_PRODUCING.match(target):
            return self._with_one_nan(result, signature[0], instruction)
        return f"  {result} = {instruction}" if result else f"  {instruction}"

    def _with_one_nan(self, result: str, type_: str, instruction: str) -> str:
        """A host passes on the payload of whichever NaN its allocator put first. A GPU has just one."""
        raw = self._temporary()
        return (
            f"  {raw} = {instruction}\n  {result} = call {type_} {self.helpers.one_nan(type_)}({type_} {raw})"
        )

    def _fill_with_junk(self, pointer: str, rest: str) -> str:
        type_, *options = split_list(rest)[0]
        count = next((option for option in options if re.match(r"i\d+ ", option)), "i32 1")
        space = next((option for option in options if option.startswith("addrspace")), "")
        end, size = self._temporary(), self._temporary()
        return (
            f"  {end} = getelementptr {type_}, ptr null, {count}\n  {size} = ptrtoint ptr {end} to i64\n"
            f"  call void @llvm.memset(ptr {space} {pointer}, i8 {JUNK_BYTE}, i64 {size}, i1 false)"
        )

    def _wrapping_offset(self, result: str, rest: str) -> str | None:
        """An offset from a 32-bit pointer wraps around at that width, though the pointer here is wider."""
        type_, base, *indices = split_list(rest)[0]
        space = re.match(r"ptr addrspace\((\d+)\)", base)
        if not space or space[1] not in self._narrow_spaces or any(index[0] == "<" for index in indices):
            return None
        far, offset = self._temporary(), self._temporary()
        return (
            f"  {far} = getelementptr {', '.join([type_, 'ptr null', *indices])}\n"
            f"  {offset} = ptrtoint ptr {far} to i32\n  {result} = getelementptr i8, {base}, i32 {offset}"
        )

    def _check_addresses(self, text: str) -> None:
        if name := self._module.external_function_in(text):
            raise UntranslatableError(f"the address of the external function {name}")

    def _check_pointer_width(self, access: str) -> None:
        """Every pointer has 64 bits here, which shows only when a shorter one is kept in memory."""
        if self._narrow_spaces:
            type_ = leading_type(re.sub(r"^(atomic )?(volatile )?", "", access))
            if any(f"addrspace({space})" in type_ for space in self._narrow_spaces):
                raise UntranslatableError("a 32-bit pointer held in memory")

    def _matters(self, value: str | None) -> bool:
        """Whether the result is used. A call without one is there for its effect."""
        return value is None or len(re.findall(rf"{re.escape(value)}(?![-\w$.])", self._function)) > 1

    def _temporary(self) -> str:
        self._temporaries += 1
        return f"%regfuse.{self._temporaries}"


def _define_values(line: str) -> str:
    """An undefined integer becomes junk, like unwritten memory, so that relying on it shows."""
    scalar = re.match(r"  \S+ = (?:phi|icmp \w+|add|sub|mul|and|or|xor) i(\d+) ", line)

    def define(found: re.Match[str]) -> str:
        typed = found["type"] or ""
        bits = found["bits"] or (scalar and scalar[1])
        return (
            f"{typed} {junk(int(bits))}"
            if bits and "shufflevector" not in line
            else f"{typed} zeroinitializer"
        )

    return _UNDEFINED.sub(define, line)
