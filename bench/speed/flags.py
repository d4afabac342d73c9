"""What a user can try without regfuse: a register budget, and ptxas's own switches, on unchanged PTX."""

import re
from dataclasses import dataclass

from regfuse.formats.ptx.outline import Outline, edited
from regfuse.targets.backend import Build
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas

_EARLIER_BUDGET = re.compile(r"\.(?:maxnreg|minnctapersm)\s+\d+")


@dataclass(frozen=True, kw_only=True)
class Flags:
    registers: int | None = None
    nounroll: bool = False
    usage_level: int | None = None

    def __str__(self) -> str:
        parts = {
            f"maxnreg {self.registers}": self.registers is not None,
            "nounroll": self.nounroll,
            f"usage level {self.usage_level}": self.usage_level is not None,
        }
        return " + ".join(part for part, is_set in parts.items() if is_set) or "nothing"

    def assemble(self, ptx: str, arch: str) -> Build:
        level = [] if self.usage_level is None else [f"--register-usage-level={self.usage_level}"]
        return Ptxas(flags=level).compile(self._written_into(ptx), arch)

    def _written_into(self, ptx: str) -> str:
        """As directives, since `-maxrregcount` yields to a kernel's launch bounds."""
        functions = list(Outline(ptx).definitions.values())
        edits = [(functions[0].start, functions[0].start, '.pragma "nounroll";\n')] if self.nounroll else []
        for kernel in (each for each in functions if each.is_kernel and self.registers):
            others = _EARLIER_BUDGET.sub("", ptx[kernel.directives_start : kernel.body_start])
            edits.append(
                (kernel.directives_start, kernel.body_start, f"{others}\n.maxnreg {self.registers}\n")
            )
        return edited(ptx, edits)


SWITCHES = (Flags(nounroll=True), Flags(usage_level=0), Flags(usage_level=10))
