"""What the reader leaves on `ssa` objects for the writer, so that untouched code is written as it was."""

import re
from dataclasses import dataclass

from regfuse.formats.llvm.syntax import plain_name, split, split_call
from regfuse.ssa.opcodes import Trait

CLAIM_WORDS = {
    "nuw": Trait.NO_UNSIGNED_WRAP,
    "nsw": Trait.NO_SIGNED_WRAP,
    "exact": Trait.EXACT,
    "disjoint": Trait.DISJOINT,
    "nneg": Trait.NON_NEGATIVE,
    "samesign": Trait.SAME_SIGN,
}


@dataclass(frozen=True, slots=True)
class LlvmSpelling:
    """An instruction as it was written."""

    # For `str.format`, given the operands and then the targets. None where the opcode says it all.
    template: str | None
    attachments: str = ""
    qualifiers: str = ""  # a phi's fast-math flags


@dataclass(frozen=True, slots=True)
class FunctionHeader:
    """The line that declares or defines a function, in parts."""

    before: str  # up to and including the name
    name: str
    parameters: tuple[str, ...]
    after: str

    @classmethod
    def parse(cls, line: str) -> "FunctionHeader":
        words = split(line.removesuffix(" {"), " ")
        position = next(index for index, word in enumerate(words) if word.startswith("@"))
        spelled, parameters = split_call(words[position])
        before = " ".join([*words[:position], spelled])
        return cls(before, plain_name(spelled), tuple(parameters), " ".join(words[position + 1 :]))

    @property
    def is_kernel(self) -> bool:
        return bool(re.search(r"\b(ptx|amdgpu)_kernel ", self.before))
