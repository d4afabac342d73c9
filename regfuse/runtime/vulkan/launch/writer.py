"""Writes a shader's derived launch as a commented launch file."""

from collections.abc import Iterator

from regfuse.runtime.launch.model import describe_shape
from regfuse.runtime.launch.writer import contents_text, heading, quoted
from regfuse.runtime.vulkan.builds import ShaderBuilds
from regfuse.runtime.vulkan.invocation import DescriptorSlot
from regfuse.runtime.vulkan.launch.model import BoundBuffer, ShaderLaunch, element_of


def shader_launch_text(launch: ShaderLaunch, builds: ShaderBuilds) -> str:
    entry = builds.original.entry(launch.specialization)
    lines = [
        *heading(launch.kernel),
        f"grid = {describe_shape(launch.grid)}  # workgroups, vertices or pixels",
    ]
    lines += ["bindings = ["]
    for given in launch.given:
        if isinstance(port := given.port, DescriptorSlot) and port.binding < builds.free_binding:
            where = f"set = {port.set}, binding = {port.binding}, index = {port.element}"
            lines.append(f"  {{ {', '.join([where, *_contents(given)])} }},  # {given.label}")
    lines += ["]", "", "[specialization]  # by constant_id"] if entry.spec_constants else ["]"]
    for constant in {each.id: each for each in entry.spec_constants}.values():
        element, bits = element_of(constant.scalar), launch.specialization.get(constant.id, constant.default)
        value = element.decode(bits.to_bytes(element.size, "little"))[0].item()
        lines.append(f"{constant.id} = {value}  # {constant.name or constant.scalar}")
    lines += ["", "[push_constants]"] if entry.push_constants else []
    for member in entry.push_constants.fields if entry.push_constants else ():
        element = element_of(member.scalar)
        values = [
            element.decode(launch.push_constants[at : at + element.size])[0].item() for at in member.offsets
        ]
        lines.append(f"{quoted(member.name)} = {values if member.shape else values[0]}  # {member.scalar}")
    return "\n".join([*lines, ""])


def _contents(given: BoundBuffer) -> Iterator[str]:
    """A file has one element type for a buffer, so the fields of records that mix types are drawn anew."""
    element = given.buffer.element
    if shape := given.shape:
        yield f'image = "{shape.format.name}", size = {list(shape.size[: shape.type.axes])}'
    else:
        yield f'buffer = "{element.name}", count = {given.buffer.count}'
    yield contents_text(given.buffer)
    if indices := sorted({(at + n) // element.size for at, data in given.patches for n in range(len(data))}):
        values = element.decode(given.filled().data)
        yield f"elements = {{ {', '.join(f'{index} = {values[index].item()}' for index in indices)} }}"
