"""Generates the other stage of a pipeline, so that a vertex or fragment shader can be compiled whole.

A driver links the two stages: it drops an output that nothing reads, and folds an input that is constant
or equals another. So the partner reads every output, or gives every input a value of its own.
"""

from collections.abc import Sequence

from regfuse.formats.spirv.reflection.buffer_layout import Scalar
from regfuse.formats.spirv.reflection.entry_points import EntryPoint
from regfuse.formats.spirv.reflection.varyings import Varying
from regfuse.targets.vulkan.api.shader import GraphicsState, Shader
from regfuse.targets.vulkan.stage_builder import FLOAT, UINT, StageBuilder

_MIXER = 0x9E3779B1
_R32_UINT, _R64_UINT = 98, 110  # VkFormat goes on with SINT and SFLOAT, and then with one more component


def graphics_state_for(entry: EntryPoint) -> GraphicsState:
    """The partner stage and the attachments that keep all of this shader's code alive."""
    if entry.stage == "Vertex":
        return GraphicsState(_reader_of(entry.outputs), _formats(entry.inputs), {0: _format(FLOAT, 1)})
    attachments = [(item.attachment, item.count or 1) for item in entry.bindings if item.used]
    return GraphicsState(
        _writer_of(entry.inputs),
        {},
        {item.location: _format(item.scalar, 4) for item in entry.outputs},
        max((first + count for first, count in attachments if first is not None), default=0),
        any(item.index for item in entry.outputs),
    )


def _formats(inputs: Sequence[Varying]) -> dict[int, int]:
    """Inputs may share a location; the last component decides how many there are."""
    return {
        item.location: _format(item.scalar, item.component // max(1, item.scalar.bits // 32) + item.width)
        for item in sorted(inputs, key=lambda item: item.component)
    }


def _format(scalar: Scalar, width: int) -> int:
    first = _R64_UINT if scalar.bits == 64 else _R32_UINT
    return first + 3 * (width - 1) + {"int": 1, "float": 2}.get(scalar.kind, 0)


def _writer_of(inputs: Sequence[Varying]) -> Shader:
    """Its first three vertices cover the viewport. Floats are from 0 to 1, and integers below 16."""
    stage = StageBuilder()
    uint, real = stage.type(UINT), stage.type(FLOAT)
    state = index = stage.do("OpLoad", uint, stage.variable("Input", uint, built_in="VertexIndex"))
    for item, pointer in stage.mirror("Output", inputs):
        parts = []
        for _ in range(item.width):
            state = stage.do(
                "OpIMul", uint, stage.do("OpIAdd", uint, state, stage.number(1)), stage.number(_MIXER)
            )
            top = stage.do("OpShiftRightLogical", uint, state, stage.number(22))
            scale = stage.number(2.0**-10 if item.scalar.kind == "float" else 2.0**-6)
            value = stage.do("OpFMul", real, stage.convert(top, UINT, FLOAT), scale)
            parts.append(stage.convert(value, FLOAT, item.scalar))
        stage.store(pointer, item.scalar, parts)
    corner = []
    for bit in (1, 2):
        far = stage.convert(stage.do("OpBitwiseAnd", uint, index, stage.number(bit)), UINT, FLOAT)
        scaled = stage.do("OpFMul", real, far, stage.number(4 / bit))
        corner.append(stage.do("OpFSub", real, scaled, stage.number(1.0)))
    position = stage.variable("Output", stage.type(FLOAT, 4), built_in="Position")
    stage.store(position, FLOAT, [*corner, stage.number(0.5), stage.number(1.0)])
    return stage.finish("Vertex")


def _reader_of(outputs: Sequence[Varying]) -> Shader:
    stage = StageBuilder()
    real, position = stage.type(FLOAT), stage.type(FLOAT, 4)
    # Starting from the pixel's position keeps the driver from moving this arithmetic to the vertex stage.
    place = stage.do("OpLoad", position, stage.variable("Input", position, built_in="FragCoord"))
    state = stage.do("OpCompositeExtract", real, place, 0)
    for item, pointer in stage.mirror("Input", outputs):
        whole = stage.do("OpLoad", stage.type(item.scalar, item.width), pointer)
        for index in range(item.width):
            part = (
                stage.do("OpCompositeExtract", stage.type(item.scalar), whole, index)
                if item.width > 1
                else whole
            )
            total = stage.do("OpFAdd", real, state, stage.convert(part, item.scalar, FLOAT))
            state = stage.do("OpFMul", real, total, state)
    ((_, colour),) = stage.mirror("Output", [Varying("", 0, 0, FLOAT, 1)])
    stage.store(colour, FLOAT, [state])
    return stage.finish("Fragment")
