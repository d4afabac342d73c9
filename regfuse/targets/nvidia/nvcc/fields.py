"""Asks nvcc where a field such as `p.shape.n` lies in a kernel's struct parameter: PTX has only bytes."""

import re
from typing import NamedTuple

from regfuse.formats.ptx.outline import Outline, edited
from regfuse.support.errors import InputError
from regfuse.targets.nvidia.nvcc.compilation import Compilation

FIELD_PATH = re.compile(r"([A-Za-z_]\w*)\.([A-Za-z_]\w*(?:\.[A-Za-z_]\w*|\[[0-9]+\])*)")
# Only an integer has a remainder.
_PROBE = (
    ' asm volatile("// regfuse.field %0 %1" : : "n"((int)__builtin_offsetof(decltype({0}), {1})),'
    ' "n"((int)(sizeof({0}.{1}) + 0 * sizeof({0}.{1} % 2)))); '
)
_ANSWER = re.compile(r"// regfuse\.field (\d+) (\d+)")


class FieldPlace(NamedTuple):
    offset: int
    bits: int


def field_places(cuda: Compilation, body: int, path: re.Match[str]) -> dict[str, FieldPlace]:
    """By kernel, for each instance of the one whose body starts here in the preprocessed source.

    There are none if the parameter has no such integer field.
    """
    try:
        text = cuda.with_lines(edited(cuda.preprocessed, [(body, body, _PROBE.format(*path.groups()))]))
    except InputError:
        return {}
    outline = Outline(text)
    answers = {name: _ANSWER.search(outline.source(name)) for name in outline.kernels}
    return {name: FieldPlace(int(found[1]), 8 * int(found[2])) for name, found in answers.items() if found}
