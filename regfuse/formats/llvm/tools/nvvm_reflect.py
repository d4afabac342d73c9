"""Answers `__nvvm_reflect`, through which libdevice asks how precise it should be."""

import re

from regfuse.formats.llvm.syntax import NAME


def answer_reflection(text: str, caller: str) -> str:
    """Settle the questions in `text` as the tool chain of the module `caller` would have."""

    def flag(name: str, default: bool) -> bool:
        found = re.search(rf'!"nvvm-reflect-{name}", i32 (\d+)', caller)
        return found[1] != "0" if found else default

    if "@__nvvm_reflect(" not in text:
        return text
    meant_for_libnvvm = "!nvvmir.version" in caller  # which is precise by default, where LLVM is not
    answers = {
        "__CUDA_FTZ": flag("ftz", False),
        "__CUDA_PREC_SQRT": flag("prec-sqrt", meant_for_libnvvm),
        "__CUDA_PREC_DIV": meant_for_libnvvm,
    }
    for name, question in re.findall(rf'^(@{NAME}) = .* c"(\w+)\\00"', text, re.MULTILINE):
        if question in answers:
            call = rf"(?:tail )?call i32 @__nvvm_reflect\(.*{re.escape(name)}(?![\w.]).*"
            text = re.sub(call, f"add i32 0, {int(answers[question])}", text)
    return text
