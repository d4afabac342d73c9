"""Lists a kernel in LLVM IR, which has one instruction a line, and puts probes into its text."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from regfuse.runtime.emulator.llvm.module_text import leading_type, split_list
from regfuse.runtime.pack_tags import replace_tags
from regfuse.runtime.verify.coverage.checksums import MULTIPLIER, checksum_offset
from regfuse.runtime.verify.coverage.diff import matches
from regfuse.runtime.verify.coverage.listing import (
    FAULT,
    RECORD,
    ArgumentOperand,
    GlobalAddress,
    ListedInstruction,
    Listing,
    LocalName,
    Operand,
    Probe,
    contents_of,
)

_IDENTIFIER = r'(?:"[^"]*"|[-\w$.]+)'
_FUNCTION = re.compile(rf"^define [^@\n]*(@{_IDENTIFIER})\((.*)\n((?:(?!\}}).*\n)*)\}}", re.MULTILINE)
_STATEMENT = re.compile(
    rf"^[ \t]*(?:(?P<label>{_IDENTIFIER}):|(?:(?P<result>%{_IDENTIFIER}) = )?(?:\w*tail )?"
    r"(?P<opcode>[a-z]\w*)(?P<rest>(?<=switch)[^]]*\].*|.*))",
    re.MULTILINE,
)
_TOKEN = re.compile(
    rf'[%@]{_IDENTIFIER}|"[^"]*"|(?<=[ (])(?<!align )(?<!addrspace\()(?:-?\d[\w.+-]*+|null|true|false)(?! x )'
)
_NOISE = re.compile(
    r'("[^"]*")|,? ![-\w.]+ !\d+| #\d+| *;.*| (?:nuw|nsw|nusw|inbounds|noundef|nneg|disjoint)\b'
)
_IGNORED = re.compile(r"@llvm\.(?:dbg|lifetime|assume|experimental\.noalias)|asm .*\"[^\"]*// *regfuse\.")
_TRAP = re.compile(r'@llvm\.(?:ubsan)?trap|@__assertfail|"(?:@\$0 )?trap;"')
_REGISTER = re.compile(r"sreg\.(n?(?:tid|ctaid)\.[xyz])|amdgcn\.work(item|group)\.id\.([xyz])")
_KINDS = {
    **dict.fromkeys(("trunc", "zext", "sext", "bitcast", "addrspacecast", "freeze", "phi"), "convert"),
    **dict.fromkeys(("ptrtoint", "inttoptr", "fpext", "fptrunc", "sitofp", "uitofp", "fptosi"), "convert"),
    "icmp": "compare",
    "fcmp": "compare",
    "lshr": "shr",
    "ashr": "shr",
    "getelementptr": "address",
    "udiv": "div",
    "sdiv": "div",
    "urem": "rem",
    "srem": "rem",
    "fadd": "add",
    "fsub": "sub",
    "fmul": "mul",
    "atomicrmw": "atomic",
    "cmpxchg": "atomic",
    "fence": "atomic",
    "switch": "branch",
    "br": "branch",
    "ret": "return",
    "unreachable": "trap",
}
_ELEMENTS = {"i8": "u8", "i16": "u16", "i64": "u64", "half": "f16", "float": "f32", "double": "f64"}
_SUMMED_BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "half": 16, "bfloat": 16, "float": 32, "double": 64}


def list_llvm(ir: str, kernel: str, source: str) -> Listing:
    """The listing of a kernel. Lines are numbered as in `source`, where `ir` is a reprint of that."""
    listing = _Reader(ir, kernel).listing()
    if source and source != ir:
        lines = ([_NOISE.sub(r"\1", line).strip() for line in text.split("\n")] for text in (ir, source))
        numbers, shift = dict(matches(*lines)), 0
        for step in sorted(listing.written, key=lambda step: step.line):
            shift = numbers.get(step.line - 1, step.line - 1 + shift) - (step.line - 1)
            step.line += shift
    return listing


class _Reader:
    def __init__(self, ir: str, kernel: str) -> None:
        self._ir = ir
        self._functions = {found[1]: found for found in _FUNCTION.finditer(ir)}
        self._kernel = next(name for name in self._functions if _unquoted(name) == kernel)
        self._types = set(re.findall(rf"(?m)^(%{_IDENTIFIER}) = type ", ir))
        declared = re.findall(rf"(?m)^(@{_IDENTIFIER}) = .*?\b(?:global|constant) (.*)", ir)
        self._variables = {name: re.sub(r", (align|!).*", "", rest) for name, rest in declared}
        self._global = cache(
            lambda name: GlobalAddress(_unquoted(name), contents_of(name, self._variables, f"@{_IDENTIFIER}"))
        )
        self._steps: list[ListedInstruction] = []
        self._statements: dict[
            ListedInstruction | int, re.Match[str]
        ] = {}  # of each step, and the last of each block
        self._block = 0

    def listing(self) -> Listing:
        starts: dict[Operand, int] = {}
        reached = [self._kernel]
        for name in reached:
            starts[name] = self._block
            self._read(name)
            words = dict.fromkeys(_TOKEN.findall(self._functions[name][3]))
            words |= dict.fromkeys(w for each in words for w in _TOKEN.findall(self._variables.get(each, "")))
            reached += [word for word in words if word in self._functions and word not in reached]
        starts |= {step.results[0]: step.block for step in self._steps if step.kind == "label"}
        predecessors = defaultdict(set)
        for step in (each for each in self._steps if each.kind in ("jump", "branch", "call")):
            for target in starts.keys() & step.operands:
                predecessors[starts[target]].add(step.block)
        bodies = "".join(self._functions[name][3] for name in reached)
        widths = {tag.bits for tag in replace_tags(bodies, lambda _: "")[1]}
        return Listing(self._steps, predecessors, self._instrument, widths)

    def _read(self, function: str) -> None:
        definition = self._functions[function]
        parameters = [each.rpartition(" ")[2] for each in split_list(definition[2])[0]]
        arguments = {
            name: ArgumentOperand(at) for at, name in enumerate(parameters) if function == self._kernel
        }
        line, counted = 1, 0
        for found in _STATEMENT.finditer(self._ir, *definition.span(3)):
            line, counted = line + self._ir.count("\n", counted, found.start()), found.start()
            rest = _NOISE.sub(r"\1", found["rest"] or "")
            if _IGNORED.search(rest):
                continue
            result = f"%{found['label']}" if found["label"] else found["result"]
            tokens = [token for token in _TOKEN.findall(rest) if token not in self._types]
            shape = _TOKEN.sub(lambda token: token[0] if token[0] in self._types else "_", rest)
            step = ListedInstruction(
                kind="label" if found["label"] else self._kind(found["opcode"], rest, result),
                spelling=f"{found['opcode']}{shape}",
                results=[LocalName((function, result))] if result else [],
                operands=[arguments.get(token) or self._operand(function, token) for token in tokens],
                line=line,
                text=" ".join(f"{f'{result} = ' if result else ''}{found['opcode']}{rest}".split()),
                block=self._block,
            )
            if found["opcode"] == "call" and (register := _REGISTER.search(rest)):
                amd = f"{'tid' if register[2] == 'item' else 'ctaid'}.{register[3]}"
                step.kind, step.operands = "copy", [f"%{register[1] or amd}"]
            if step.kind == "load":
                step.element = _ELEMENTS.get(re.findall(r"\w+", rest.partition(",")[0])[-1], "u32")
            step.can_be_spoiled = _result_type(found) is not None
            step.can_be_summed = _result_type(found) in _SUMMED_BITS
            self._steps.append(step)
            self._statements[step] = self._statements[self._block] = found
            self._block += found["opcode"] in ("br", "switch", "ret", "unreachable", "indirectbr")

    def _kind(self, opcode: str, rest: str, result: str | None) -> str:
        if opcode == "call" and _TRAP.search(rest):
            return "trap"
        if opcode == "call" and result and re.search(r"@llvm\.(?!.*(?:atomic|bar|amdgcn\.ds|buffer))", rest):
            return "intrinsic"
        return "jump" if opcode == "br" and rest.startswith(" label") else _KINDS.get(opcode, opcode)

    def _operand(self, function: str, token: str) -> Operand:
        if token[0] == "%":
            return LocalName((function, token))
        if token in self._variables:
            return self._global(token)
        if re.fullmatch(r"-?\d+|null", token):
            return 0 if token == "null" else int(token)
        if re.fullmatch(r"0x[\dA-F]{16}", token):
            (value,) = struct.unpack(">d", bytes.fromhex(token[2:]))
            return float(value) if value == value and value else token
        return (float(token) or token) if re.fullmatch(r"-?\d+\.\d*(e[-+]\d+)?", token) else token

    def _instrument(self, probes: Sequence[Probe]) -> str:
        inserted, renamed = defaultdict[int, str](str), dict[int, tuple[str, str]]()
        summed = [probe.subject for probe in probes if probe.event == "summed"]
        is_for_amd = re.search(r"(?m)^define .*amdgpu_kernel", self._ir)
        thread = "@llvm.amdgcn.workitem.id.x" if is_for_amd else "@llvm.nvvm.read.ptx.sreg.tid.x"
        for number, (subject, event) in enumerate(probes):
            if (statement := self._statements.get(subject)) and event == "mattered":
                renamed[statement.start("result")] = statement["result"], f"%regfuse.sound.{number}"
                inserted[statement.end() + 1] = _spoiling(statement, number) + inserted[statement.end() + 1]
            elif statement and event == "summed":
                code = _summing(statement, thread, checksum_offset(len(probes), summed.index(subject)))
                inserted[statement.end() + 1] = code + inserted[statement.end() + 1]
            elif statement:
                lines = _probe(statement, None if isinstance(subject, int) else event, number, len(probes))
                inserted[statement.start()] += "".join(f"  {line}\n" for line in lines)
        text = self._ir
        for position in sorted({*inserted, *renamed}, reverse=True):
            was, now = renamed.get(position, ("", ""))
            text = text[:position] + inserted[position] + now + text[position + len(was) :]
        if summed and f"{thread}(" not in self._ir:
            text += f"\ndeclare i32 {thread}()\n"
        variables = {RECORD: f"[{checksum_offset(len(probes), len(summed))} x i8]", FAULT: "[2 x i32]"}
        declared = "\n@{} = addrspace(1) externally_initialized global {} zeroinitializer, align 8\n"
        return text + "".join(declared.format(*each) for each in variables.items())


def _result_type(statement: re.Match[str]) -> str | None:
    """Of an instruction that gives a number, and that another may follow."""
    opcode, rest = statement["opcode"], _NOISE.sub("", statement["rest"] or "")
    types: list[str] = re.findall(r"(?<![%@.])\b(?:i\d+|ptr|half|bfloat|float|double)\b", rest)
    if not statement["result"] or not types or re.search(r"[<{[]|%[\w.]+, ptr", rest.partition("(")[0]):
        return None
    if opcode in ("phi", "alloca", "getelementptr", "cmpxchg", "atomicrmw", "extractvalue", "insertvalue"):
        return None
    is_last = opcode == "select" or " to " in rest
    type_ = "i1" if opcode in ("icmp", "fcmp") else types[-1 if is_last else 0]
    return None if type_ == "ptr" or re.match(r"[\w ]* %\S+ @", rest) else type_


def _summing(statement: re.Match[str], thread: str, offset: int) -> str:
    type_, name = str(_result_type(statement)), f"%regfuse.sum.{offset}"
    bits = _SUMMED_BITS[type_]
    lines = [
        f"{name}.bits = bitcast {type_} {statement['result']} to i{bits}",
        f"{name}.wide = {'bitcast' if bits == 64 else 'zext'} i{bits} {name}.bits to i64",
        f"{name}.high = lshr i64 {name}.wide, {max(bits // 2, 16)}",
        f"{name}.word = xor i64 {name}.wide, {name}.high",
        f"{name}.x = call i32 {thread}()",
        f"{name}.even = shl i32 {name}.x, 1",
        f"{name}.odd = add i32 {name}.even, {MULTIPLIER}",
        f"{name}.weight = zext i32 {name}.odd to i64",
        f"{name}.product = mul i64 {name}.word, {name}.weight",
        f"{name}.term = shl i64 {name}.product, 32",
        f"{name}.counted = or i64 {name}.term, 1",
        f"{name} = atomicrmw add {_byte(offset)}, i64 {name}.counted monotonic",
    ]
    return "".join(f"  {line}\n" for line in lines)


def _spoiling(statement: re.Match[str], number: int) -> str:
    type_, sound, name = str(_result_type(statement)), f"%regfuse.sound.{number}", f"%regfuse.fault.{number}"
    lines = [
        f"{name}.number = load i32, ptr addrspace(1) @{FAULT}",
        f"{name}.chosen = icmp eq i32 {name}.number, {number}",
    ]
    if type_[0] == "i" and type_ != "i1":
        resize = "bitcast" if type_ == "i32" else "zext" if int(type_[1:]) > 32 else "trunc"
        lines += [
            f"{name}.word = load i32, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @{FAULT}, i64 1)",
            f"{name}.mask = {resize} i32 {name}.word to {type_}",
            f"{name} = xor {type_} {sound}, {name}.mask",
        ]
    elif ordering := re.match(r" (?:\w+ )*?\w[lg][te] (\w+ .*)", _NOISE.sub("", statement["rest"])):
        relation = (
            "icmp ne" if statement["opcode"] == "icmp" else "fcmp une"
        )  # only a tie comes out otherwise
        lines += [f"{name}.apart = {relation} {ordering[1]}", f"{name} = icmp eq i1 {sound}, {name}.apart"]
    elif type_ == "i1":
        lines.append(f"{name} = xor i1 {sound}, true")
    else:
        lines += [f"{name}.scaled = fmul {type_} {sound}, 1.5", f"{name} = fadd {type_} {name}.scaled, 0.25"]
    lines.append(f"{statement['result']} = select i1 {name}.chosen, {type_} {name}, {type_} {sound}")
    return "".join(f"  {line}\n" for line in lines)


def _probe(statement: re.Match[str], event: str | None, number: int, spare: int) -> Iterator[str]:
    """Where the event doesn't come about, it sets the record's spare byte."""
    name, place = f"%regfuse.probe.{number}", _byte(number)
    tested = re.search(r"\b(?:i\d+|ptr|half|bfloat|float|double) .*", statement["rest"].partition("<")[0])
    if event and tested and statement["opcode"] != "switch":
        condition, *others = split_list(_NOISE.sub("", tested[0]))[0]
        if event == "equal":
            relation = "eq" if statement["opcode"] == "icmp" else "oeq"
            yield f"{name}.equal = {statement['opcode']} {relation} {condition}, {others[0]}"
            condition = f"i1 {name}.equal"
        if leading_type(condition) == "i1":
            chosen, other = (_byte(spare), place) if event == "false" else (place, _byte(spare))
            yield f"{name} = select {condition}, {chosen}, {other}"
            place = f"ptr addrspace(1) {name}"
    yield f"store i8 1, {place}"


def _byte(number: int) -> str:
    return f"ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @{RECORD}, i64 {number})"


def _unquoted(symbol: str) -> str:
    escaped = symbol[1:].strip('"').encode()
    return re.sub(rb"\\(\w\w)", lambda byte: bytes.fromhex(byte[1].decode()), escaped).decode(
        errors="replace"
    )
