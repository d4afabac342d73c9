"""Texel formats, by their names in GLSL, and what a module declares of each image that it binds."""

import math
from dataclasses import dataclass

from regfuse.formats.spirv.binary.grammar import enumerant_name
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.reflection.buffer_layout import decorations_of, scalar_of
from regfuse.runtime.element_types import ELEMENT_TYPES, ElementType
from regfuse.runtime.invocation import Dimensions

CUBE_FACES = 6


@dataclass(frozen=True)
class TexelFormat:
    name: str
    number: int  # its VkFormat
    element: ElementType
    channels: int  # 1 where they are packed into one element
    reads_as: str  # "float", "int" or "uint"

    @property
    def key(self) -> str:
        """SPIR-V spells the same names with capitals, and without underscores."""
        return self.name.replace("_", "")


# The VkFormats with one, two and four channels.
_FAMILIES = (
    ("8", "u8", "float", (9, 16, 37)),
    ("8_snorm", "i8", "float", (10, 17, 38)),
    ("8ui", "u8", "uint", (13, 20, 41)),
    ("8i", "i8", "int", (14, 21, 42)),
    ("16", "u16", "float", (70, 77, 91)),
    ("16_snorm", "i16", "float", (71, 78, 92)),
    ("16ui", "u16", "uint", (74, 81, 95)),
    ("16i", "i16", "int", (75, 82, 96)),
    ("16f", "f16", "float", (76, 83, 97)),
    ("32ui", "u32", "uint", (98, 101, 107)),
    ("32i", "i32", "int", (99, 102, 108)),
    ("32f", "f32", "float", (100, 103, 109)),
)
_SINGLES = (
    ("rgb10_a2", 64, "u32", "float"),
    ("rgb10_a2ui", 68, "u32", "uint"),
    ("r11f_g11f_b10f", 122, "u32", "float"),
    ("r64ui", 110, "u64", "uint"),
    ("r64i", 111, "i64", "int"),
    ("depth32f", 126, "f32", "float"),
)
FORMATS = {
    prefix + suffix: TexelFormat(prefix + suffix, number, ELEMENT_TYPES[element], len(prefix), reads_as)
    for suffix, element, reads_as, numbers in _FAMILIES
    for prefix, number in zip(("r", "rg", "rgba"), numbers, strict=True)
} | {
    name: TexelFormat(name, number, ELEMENT_TYPES[element], 1, kind)
    for name, number, element, kind in _SINGLES
}
DEPTH = FORMATS["depth32f"]
WIDEST = {"float": FORMATS["rgba32f"], "int": FORMATS["rgba32i"], "uint": FORMATS["rgba32ui"]}


@dataclass(frozen=True)
class ImageType:
    dim: str = "2D"  # as SPIR-V names it: "1D", "2D", "3D", "Cube", "Buffer", ...
    arrayed: bool = False
    multisampled: bool = False
    reads_as: str = "float"
    format: TexelFormat | None = None  # where the shader insists on one

    @property
    def axes(self) -> int:
        """The numbers in its size. Layers count as one, and a cube's faces as layers."""
        return 3 if self.dim in ("3D", "Cube") else (1 if self.dim in ("1D", "Buffer") else 2) + self.arrayed


@dataclass(frozen=True)
class ImageShape:
    type: ImageType
    format: TexelFormat
    size: Dimensions  # 1 beyond the type's axes

    @property
    def count(self) -> int:
        return math.prod(self.size) * self.format.channels

    @property
    def layers(self) -> int:
        return self.size[self.type.axes - 1] if self.type.arrayed or self.type.dim == "Cube" else 1

    @property
    def extent(self) -> Dimensions:
        """Of one layer."""
        x, y, z = self.size
        return x, 1 if self.type.dim == "1D" else y, z if self.type.dim == "3D" else 1


def image_types(module: SpirvModule) -> dict[tuple[int, int], ImageType]:
    """The type of each image that the module binds, by set and binding."""
    found: dict[tuple[int, int], ImageType] = {}
    for variable in module.all("OpVariable"):
        said = decorations_of(module, variable.result)
        type = module.definitions[module.types.pointers[variable.type].pointee]
        while type.name in ("OpTypeArray", "OpTypeRuntimeArray", "OpTypeSampledImage"):
            type = module.definitions[type.words[0]]
        if type.name != "OpTypeImage" or "Binding" not in said:
            continue
        texel, dim, depth, arrayed, multisampled, sampled, declared = type.words[:7]
        key = enumerant_name("ImageFormat", declared).lower()
        format = next((each for each in FORMATS.values() if each.key == key), None)
        scalar = scalar_of(module.definitions[texel])
        found[said.get("DescriptorSet", (0,))[0], said["Binding"][0]] = ImageType(
            enumerant_name("Dim", dim),
            bool(arrayed),
            bool(multisampled),
            scalar.kind if scalar else "float",
            DEPTH if depth == 1 and sampled != 2 else format,
        )
    return found
