"""LLVM's debug metadata as `DebugInfo`: inlined calls, columns, and fragments of variables."""

import re
from collections.abc import Mapping

from regfuse.formats.debug_info import DebugFile, SourceFrame
from regfuse.formats.llvm.metadata import Metadata
from regfuse.formats.llvm.payloads import LlvmSpelling
from regfuse.formats.llvm.syntax import unescape
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Location, Value

_FRAGMENT = re.compile(r"#dbg_\w+\([^!]*?\{0\}, (!\d+), !DIExpression\(DW_OP_LLVM_fragment")


class LlvmDebugInfo:
    def __init__(self, text: str) -> None:
        self._metadata = Metadata(text)
        self._frames: dict[str, tuple[SourceFrame, ...]] = {"": ()}
        self._scopes: dict[str, tuple[str, str]] = {}
        self.files: dict[str, DebugFile] = {}

    def frames(self, location: Location) -> tuple[SourceFrame, ...]:
        field, node, unread = self._metadata.field, str(location.payload), dict[str, None]()
        while node not in self._frames and node not in unread:
            unread[node] = None
            node = field(node, "inlinedAt")
        callers = self._frames.get(node, ())
        for node in reversed(unread):
            file, function = self._scope(field(node, "scope"))
            frame = SourceFrame(
                file, int(field(node, "line") or 0), int(field(node, "column") or 0), function
            )
            callers = self._frames[node] = (frame, *callers)
        return callers

    def variable_names(self, function: Function) -> Mapping[Value, str]:
        names = dict(function.source_names)
        for record in function.operations():
            is_record = record.opcode is Opcode.DEBUG and record.operands
            template = (
                record.payload.template if is_record and isinstance(record.payload, LlvmSpelling) else None
            )
            if found := _FRAGMENT.match(template or ""):
                names.setdefault(record.operands[0], self._metadata.variable_name(found[1]))
        return names

    def _scope(self, scope: str) -> tuple[str, str]:
        """Its file, and the name of the function that it is in."""
        if scope not in self._scopes:
            field, owner, seen = self._metadata.field, scope, set[str]()
            while owner and owner not in seen and not field(owner, "spFlags"):  # only a function has those
                seen.add(owner)
                owner = field(owner, "scope")
            name = self._string(owner, "name")
            self.files[self._file(owner)].functions.add((name, int(field(owner, "line") or 0)))
            self._scopes[scope] = self._file(scope), name
        return self._scopes[scope]

    def _file(self, scope: str) -> str:
        node = self._metadata.field(scope, "file")
        if (name := self._string(node, "filename")) not in self.files:
            self.files[name] = DebugFile(
                self._string(node, "directory"), self._string(node, "source") or None
            )
        return name

    def _string(self, node: str, name: str) -> str:
        return unescape(self._metadata.field(node, name)[1:-1]).decode(errors="replace")
