"""Collects the globals, metadata and attribute groups that rewritten functions add to a module."""

from dataclasses import dataclass, field

from regfuse.formats.llvm.metadata import loop_items
from regfuse.formats.llvm.writer import memory
from regfuse.ssa.values import LoopMarks, SharedStorage


@dataclass
class LlvmAdditions:
    """What rewritten functions need at the end of their module."""

    next_node: int
    next_group: int
    next_shared: int
    lines: list[str] = field(default_factory=list)
    shared_names: dict[SharedStorage, str] = field(default_factory=dict)

    def shared(self, storage: SharedStorage) -> str:
        if storage not in self.shared_names:
            self.shared_names[storage] = memory.shared_name(self.next_shared + len(self.shared_names))
            self.lines.append(memory.shared_definition(self.shared_names[storage], storage))
        return self.shared_names[storage]

    def loop_node(self, marks: LoopMarks) -> str:
        itself = f"!{self.next_node}"
        return self._node(f"distinct !{{{', '.join([itself, *loop_items(marks)])}}}")

    def integers_node(self, values: tuple[int, ...]) -> str:
        return self._node(f"!{{{', '.join(f'i32 {value}' for value in values)}}}")

    def attribute_group(self, attributes: str) -> str:
        name = f"#{self.next_group}"
        self.next_group += 1
        self.lines.append(f"attributes {name} = {{ {attributes} }}")
        return name

    def _node(self, contents: str) -> str:
        name = f"!{self.next_node}"
        self.next_node += 1
        self.lines.append(f"{name} = {contents}")
        return name
