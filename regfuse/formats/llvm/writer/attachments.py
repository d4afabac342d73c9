"""Writes each instruction's metadata attachments: those that it was read with, where they still hold."""

import re
from collections import Counter

from regfuse.formats.llvm.metadata import LOOP_ATTACHMENT, Metadata, marks_changed
from regfuse.formats.llvm.payloads import LlvmSpelling
from regfuse.formats.llvm.writer.additions import LlvmAdditions
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Callee
from regfuse.ssa.values import LoopMarks, Operation

_SCOPE_DECLARATION = Callee("llvm.experimental.noalias.scope.decl")
_NO_ALIAS = re.compile(r", !noalias (!\d+)")


class Attachments:
    def __init__(self, metadata: Metadata, additions: LlvmAdditions, function: Function) -> None:
        self._metadata = metadata
        self._additions = additions
        self._function = function
        self._loop_nodes = self._new_loop_nodes()
        self._copied_scopes = self._find_copied_scopes()

    def of(self, operation: Operation) -> str:
        if isinstance(operation.payload, LlvmSpelling):
            attachments = operation.payload.attachments
        else:
            attachments = f", !dbg {operation.location.payload}" if operation.location else ""
        apart = _NO_ALIAS.search(attachments) if self._copied_scopes else None
        if apart and self._copied_scopes & self._metadata.scopes(apart[1]):
            attachments = attachments.replace(apart[0], "")
        if self._loop_nodes is not None and operation.targets:
            attachments = LOOP_ATTACHMENT.sub("", attachments)
            if operation in self._loop_nodes:
                attachments += f", !llvm.loop {self._loop_nodes[operation]}"
        return attachments

    def _new_loop_nodes(self) -> dict[Operation, str] | None:
        """The node for each back edge's branch, or None if the branches still say what the headers do."""
        flow = ControlFlow(self._function)
        marked = [loop for loop in flow.loops if loop.header.marks != LoopMarks()]
        # A branch that a pass made has no payload, and so no annotations.
        moved = any(not latch.terminator.payload for loop in marked for latch in loop.latches)
        if not moved and not any(marks_changed(loop.header.marks) for loop in marked):
            return None
        nodes = {}
        for loop in marked:
            node = self._additions.loop_node(loop.header.marks)
            nodes.update({latch.terminator: node for latch in loop.latches})
        return nodes

    def _find_copied_scopes(self) -> set[str]:
        """An alias scope speaks of one run past its declaration, and says nothing between two copies."""
        declarations = Counter(
            (id(op.payload), found[1])  # clones share their payload
            for op in self._function.operations()
            if op.detail == _SCOPE_DECLARATION and isinstance(op.payload, LlvmSpelling)
            if (found := re.search(r"metadata (!\d+)", op.payload.template or ""))
        )
        copied = (node for (_, node), count in declarations.items() if count > 1)
        return {scope for node in copied for scope in self._metadata.scopes(node)}
