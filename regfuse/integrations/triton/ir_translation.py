"""Carries IR between Triton's LLVM and regfuse's, which are of different ages.

What regfuse's would rename or refuse is disguised on the way in and restored on the way out, so that
Triton gets back its own intrinsics and attributes, whichever those are.
"""

import re

from regfuse.formats.llvm.tools import llvm_tools
from regfuse.integrations.triton.compiled import TritonKernel
from regfuse.support.errors import InputError
from regfuse.support.workers import Workers

_DISGUISE = "@llvm.triton."  # LLVM takes an unknown intrinsic as it is declared
_DECLARATION = re.compile(r"^declare [^@\n]*(@llvm\.[\w.]+)\(.*$", re.MULTILINE)
_INTRINSIC = re.compile(r"@llvm\.[\w.]+(?=\()")
_GROUP = re.compile(r"^attributes (#\d+) = \{ (.*) \}\n", re.MULTILINE)
_FUSABLE = re.compile(r"^(  %\S+ = f(?:mul|add|sub)\b)(?! fast)", re.MULTILINE)
_FUSING = re.compile(r"^(  %\S+ = f(?:mul|add|sub)(?: \w+)*?) contract\b", re.MULTILINE)


class IrTranslator:
    def __init__(self, workers: Workers, compiled: TritonKernel) -> None:
        # Triton has its back end fuse multiplies and adds by an option, of which the IR says nothing.
        self._fuses = bool(compiled.metadata["enable_fp_fusion"])
        ir = _FUSABLE.sub(r"\1 contract", compiled.ir) if self._fuses else compiled.ir
        declared = set(_DECLARATION.findall(ir))
        try:
            self.text = llvm_tools.load(workers, ir.encode())
            foreign = declared.difference(_DECLARATION.findall(self.text))
        except InputError:  # perhaps an intrinsic has kept its name, and changed its parameters
            foreign = {name for name in declared if re.match(r"@llvm\.nvvm\.(?!read\.ptx\.sreg\.)", name)}
            if not foreign:
                raise
        if foreign:
            ir = _INTRINSIC.sub(lambda name: _disguised(name[0]) if name[0] in foreign else name[0], ir)
            self.text = llvm_tools.load(workers, ir.encode())

    def for_triton(self, text: str) -> str:
        text = _FUSING.sub(r"\1", text) if self._fuses else text
        return _without_intrinsic_attributes(text).replace(_DISGUISE, "@llvm.")


def _disguised(name: str) -> str:
    return _DISGUISE + name.removeprefix("@llvm.")


def _without_intrinsic_attributes(text: str) -> str:
    """Each LLVM fills them in for itself, in words that an older one may not know."""

    def bare(declaration: re.Match[str]) -> str:
        is_ours = not declaration[1].startswith(_DISGUISE)
        return re.sub(r" #\d+$", "", declaration[0]) if is_ours else declaration[0]

    text = _DECLARATION.sub(bare, text)
    used = set(re.findall(r" (#\d+)\b(?! = )", text))
    return _GROUP.sub(lambda group: group[0] if group[1] in used else "", text)
