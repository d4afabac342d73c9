"""The module-level tables that the reader and the writer share: types, constants, metadata and attributes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from regfuse.formats.llvm import launch
from regfuse.formats.llvm.amdgcn import launch as amdgcn_launch
from regfuse.formats.llvm.constants import Constants
from regfuse.formats.llvm.metadata import Metadata
from regfuse.formats.llvm.payloads import FunctionHeader
from regfuse.formats.llvm.types import LlvmTypes
from regfuse.ssa.function import LaunchBounds


@dataclass(frozen=True)
class ModuleContext:
    types: LlvmTypes
    constants: Constants
    metadata: Metadata
    attribute_groups: Mapping[str, str]
    function_attributes: Mapping[str, str]  # by name, for declarations and definitions
    defined: frozenset[str]
    is_amdgcn: bool
    waves_by_registers: Mapping[int, int]  # on AMD: the most registers for each number of waves

    @cached_property
    def code_object_version(self) -> int:
        """Of AMD's ABI; 0 where the module leaves it to the back end."""
        return self.metadata.module_flag("amdhsa_code_object_version") or 0

    def expand(self, attributes: str) -> str:
        """The attributes with each group's number, such as `#0`, replaced by its contents."""
        return re.sub(r"#\d+", lambda group: self.attribute_groups.get(group[0], ""), attributes)

    def launch_bounds(self, header: FunctionHeader) -> LaunchBounds:
        attributes = self.function_attributes[header.name]
        if self.is_amdgcn:
            return amdgcn_launch.launch_bounds(attributes, header.after, self.metadata)
        return launch.launch_bounds(attributes)
