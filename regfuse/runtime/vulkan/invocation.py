"""One concrete run of a shader. Only bytes cross this boundary, and the shapes of images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from regfuse.runtime.invocation import Buffer, Dimensions
from regfuse.runtime.vulkan.images import ImageShape
from regfuse.targets.vulkan.api.shader import Shader


class DescriptorSlot(NamedTuple):
    """One descriptor of a shader."""

    set: int
    binding: int
    element: int = 0  # in an array of descriptors

    def __str__(self) -> str:
        within = f"[{self.element}]" if self.element else ""
        return f"set {self.set}, " * bool(self.set) + f"binding {self.binding}{within}"


@dataclass(frozen=True)
class VertexAttribute:
    """A vertex shader's input: four 32-bit numbers for each vertex."""

    location: int

    def __str__(self) -> str:
        return f"input {self.location}"


@dataclass(frozen=True)
class RenderTarget:
    """An image that a fragment shader draws into."""

    location: int | None  # None for depth

    def __str__(self) -> str:
        return "depth" if self.location is None else f"output {self.location}"


Port = DescriptorSlot | VertexAttribute | RenderTarget


@dataclass(frozen=True)
class Texels(Buffer):
    """The contents of an image, row by row, or of a texel buffer."""

    shape: ImageShape


@dataclass(frozen=True, kw_only=True)
class ShaderInvocation:
    """One run of a shader, with the bytes of all its inputs.

    Its outputs number the buffers in the order of `bound`. One that goes unused comes back as it is.
    """

    kernel: str = "main"
    grid: Dimensions = (1, 1, 1)  # workgroups; or vertices; or the pixels of the targets
    bound: Mapping[Port, Buffer]
    push_constants: bytes = b""  # padded with zeros
    specialization: Mapping[int, int] = field(default_factory=dict)  # bits, by constant_id
    partner: Shader | None = None  # the vertex stage that feeds a fragment shader

    @property
    def buffers(self) -> dict[int, Buffer]:
        return dict(enumerate(self.bound.values()))
