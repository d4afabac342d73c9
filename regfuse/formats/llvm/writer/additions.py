"""Collects the globals, metadata and attribute groups that rewritten functions add to a module."""

from dataclasses import dataclass, field

from regfuse.formats.llvm.metadata import loop_items
from regfuse.formats.llvm.writer import memory
from regfuse.ssa.values import ConstantTable, LoopMarks, SharedStorage


@dataclass
class LlvmAdditions:
    """What rewritten functions need at the end of their module."""

    next_node: int
    next_group: int
    next_global: int
    lines: list[str] = field(default_factory=list)
    global_names: dict[SharedStorage | ConstantTable, str] = field(default_factory=dict)

    def global_for(self, storage: SharedStorage | ConstantTable) -> str:
        if storage not in self.global_names:
            self.global_names[storage] = memory.global_name(
                storage, self.next_global + len(self.global_names)
            )
            self.lines.append(memory.global_definition(self.global_names[storage], storage))
        return self.global_names[storage]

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
