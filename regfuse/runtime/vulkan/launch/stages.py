"""What a vertex or fragment shader needs beyond its bindings: inputs, and somewhere for its outputs to go."""

from regfuse.formats.spirv.reflection.entry_points import EntryPoint
from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.invocation import Dimensions
from regfuse.runtime.launch.model import Random, TypedBuffer
from regfuse.runtime.vulkan.builds import ShaderBuilds
from regfuse.runtime.vulkan.images import DEPTH, WIDEST, ImageShape, ImageType, TexelFormat
from regfuse.runtime.vulkan.invocation import DescriptorSlot, RenderTarget, VertexAttribute
from regfuse.runtime.vulkan.launch.model import BoundBuffer, label
from regfuse.support.errors import CannotRunError

# The most that a launch may ask for: vertices, and the pixels of a target that any device has.
MAX_GRIDS = {"Vertex": (1 << 20, 1, 1), "Fragment": (4096, 4096, 1)}
_LARGEST_INPUT = 15  # an integer attribute is an index, as a rule


def stage_buffers(builds: ShaderBuilds, entry: EntryPoint, grid: Dimensions, seed: int) -> list[BoundBuffer]:
    """The vertex inputs, captured outputs and render targets of a launch.

    Inputs are random. So is a target, at first, so that a pixel that is discarded shows.
    """
    given: list[BoundBuffer] = []
    if entry.stage == "Vertex":
        for location, each in sorted({each.location: each for each in entry.inputs}.items()):
            if each.scalar.bits == 64:
                raise CannotRunError(f"input {location} has 64 bits, which a launch can't give")
            given.append(
                _random(
                    VertexAttribute(location), each.name, WIDEST[each.scalar.kind], grid, seed, len(given)
                )
            )
        if (capture := builds.capture) and capture.words:
            buffer = TypedBuffer(ELEMENT_TYPES["u32"], grid[0] * capture.words, b"\0")
            given.append(
                BoundBuffer(
                    DescriptorSlot(0, capture.binding), f"outputs ({capture.words} words a vertex)", buffer
                )
            )
    elif entry.stage == "Fragment":
        for location, each in sorted({each.location: each for each in entry.outputs}.items()):
            given.append(
                _random(RenderTarget(location), each.name, WIDEST[each.scalar.kind], grid, seed, len(given))
            )
        if any(build.writes_depth for build in builds.each):
            given.append(_random(RenderTarget(None), "", DEPTH, grid, seed, len(given)))
    return given


def _random(
    port: VertexAttribute | RenderTarget,
    name: str,
    format: TexelFormat,
    size: Dimensions,
    seed: int,
    salt: int,
) -> BoundBuffer:
    shape = ImageShape(ImageType(), format, size)
    low, high = (0 if format == DEPTH else -1, 1) if format.element.is_float else (0, _LARGEST_INPUT)
    buffer = TypedBuffer(format.element, shape.count, Random(low, high, (salt + 1 << 32) + seed))
    return BoundBuffer(port, label(port, [name]), buffer, shape=shape)
