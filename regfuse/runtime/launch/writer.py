"""Writes a derived launch as a commented launch file, which gives the same bytes when it is read."""

import json
from collections.abc import Iterator, Mapping

from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.launch.file import VERSION
from regfuse.runtime.launch.model import Choices, Launch, Random, TypedBuffer, describe_shape
from regfuse.runtime.signature.model import KernelParameter, KernelSignature, ScalarField

_HEADER = """\
# A launch that regfuse derived from the kernel. Put in the sizes and contents that your program uses, then:
#   regfuse verify OLD NEW --launch THIS_FILE
# Instead of `random`, a buffer takes `fill = 0`, `values = [1, 2]` or `file = "data.npy"`."""


def launch_text(launch: Launch, kernel: KernelSignature) -> str:
    lines = [
        *heading(launch.kernel),
        f"grid = {describe_shape(launch.grid)}  # blocks: a number, or [x, y, z]",
        f"block = {describe_shape(launch.block)}  # threads in each{_bounds(kernel)}",
        *(
            [f"shared_bytes = {launch.shared_bytes}  # dynamic shared memory"]
            if kernel.dynamic_shared
            else []
        ),
        "# tolerance = { absolute = 1e-6, relative = 1e-4 }  # for a kernel with float atomics",
        "arguments = [",
    ]
    for position, (argument, parameter) in enumerate(zip(launch.arguments, kernel.parameters, strict=True)):
        pointees = {
            f.at: _buffer(buffer, f.offset) for f, buffer in launch.pointees if f.argument == position
        }
        lines.append(f"  {_argument(argument, parameter, pointees)},  # {position}: {_remark(parameter)}")
    lines.append("]")
    given = dict(launch.variables)
    if symbols := [each for each in kernel.symbols if each.usage.used or each.name in given]:
        lines += ["", "[variables]  # copied to the module before the launch"]
    for symbol in symbols:
        entry = _buffer(given[symbol.name]) if symbol.name in given else '{ buffer = "u8", fill = 0 }'
        lines.append(
            f"{'# ' * (symbol.name not in given)}{quoted(symbol.name)} = {entry}  # {symbol.size} bytes"
        )
    return "\n".join([*lines, ""])


def heading(kernel: str) -> list[str]:
    return [_HEADER, f"version = {VERSION}", f"kernel = {quoted(kernel)}"]


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _bounds(kernel: KernelSignature) -> str:
    if kernel.required_block:
        return ", as the kernel requires"
    return f", at most {kernel.max_threads}" if kernel.max_threads else ""


def _remark(parameter: KernelParameter) -> str:
    usage = parameter.usage
    uses = [word for word, types in (("read", usage.loaded), ("written", usage.stored)) if types]
    notes = [" and ".join(uses), parameter.range and f"from {parameter.range}", not usage.used and "unused"]
    return ", ".join([str(parameter), *map(str, filter(None, notes))])


def _argument(argument: bytes | TypedBuffer, parameter: KernelParameter, pointees: Mapping[int, str]) -> str:
    if isinstance(argument, TypedBuffer):
        return _buffer(argument)
    if parameter.kind == "aggregate":
        return f"{{ struct = [{', '.join(_fields(argument, parameter, pointees))}] }}"
    return (
        pointees.get(0, '"null"')
        if parameter.kind == "pointer"
        else repr(parameter.fields[0].value_in(argument))
    )


def _fields(data: bytes, parameter: KernelParameter, pointees: Mapping[int, str]) -> Iterator[str]:
    """Padding, and what the kernel never reads, stand as bytes."""
    end = 0
    for field in parameter.fields:
        if field.offset % field.size == parameter.size % field.size == 0 and (type_ := _type(field)):
            yield from _bytes(data[end : field.offset])
            end = field.offset + field.size
            if field.kind == "pointer":
                yield pointees.get(field.offset, '"null"')
            else:
                yield f"{{ {type_} = {field.value_in(data)!r} }}"
    yield from _bytes(data[end:])


def _type(field: ScalarField) -> str | None:
    name = field.type if field.kind == "float" else f"i{8 * field.size}"
    return name if name in ELEMENT_TYPES else None


def _bytes(data: bytes) -> list[str]:
    return [f'{{ bytes = "{data.hex(" ", -4)}" }}'] if data else []


def _buffer(buffer: TypedBuffer, offset: int = 0) -> str:
    inside = f", offset = {offset // buffer.element.size}" if offset else ""
    return f'{{ buffer = "{buffer.element.name}", count = {buffer.count}, {contents_text(buffer)}{inside} }}'


def contents_text(buffer: TypedBuffer) -> str:
    contents = buffer.contents
    if isinstance(contents, Random):
        return f"random = {[contents.low, contents.high]}, seed = {contents.seed}"
    assert isinstance(contents, Choices)  # a derived launch has no others
    return f"choices = {list(contents.values)}, seed = {contents.seed}"
