"""Pipelines that really draw, for workers only.

A fragment shader covers its targets with one triangle. A vertex shader's strip is never rasterized.
"""

import ctypes
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from regfuse.formats.spirv.reflection.entry_points import EntryPoint
from regfuse.runtime.vulkan.device.commands import CommandBuffer
from regfuse.runtime.vulkan.device.descriptors import DeviceResources
from regfuse.runtime.vulkan.device.memory import GENERAL_LAYOUT, DeviceBuffer, DeviceImage
from regfuse.runtime.vulkan.images import TexelFormat
from regfuse.runtime.vulkan.invocation import (
    DescriptorSlot,
    RenderTarget,
    ShaderInvocation,
    Texels,
    VertexAttribute,
)
from regfuse.targets.vulkan.api import graphics
from regfuse.targets.vulkan.api.devices import LogicalDevice
from regfuse.targets.vulkan.api.native import U64, Handle, Structure, array, structure
from regfuse.targets.vulkan.api.pipelines import (
    VulkanPipeline,
    check_limit,
    create,
    create_pipeline,
    pipeline_layout,
    shader_stage,
)
from regfuse.targets.vulkan.api.shader import Shader

_TRIANGLE_STRIP, _ALWAYS, _UNUSED = 4, 7, 0xFFFFFFFF
_ATTRIBUTE_BYTES = 16

_Viewport = structure("VkViewport", None, "f32 x y width height minDepth maxDepth")
_Scissor = structure("VkRect2D", None, "i32 x y; u32 width height")
_FramebufferCreateInfo = structure(
    "VkFramebufferCreateInfo",
    37,
    "u32 flags; u64 renderPass; u32 attachmentCount; ptr pAttachments; u32 width height layers",
)
_RenderPassBeginInfo = structure(
    "VkRenderPassBeginInfo",
    43,
    "u64 renderPass framebuffer; i32 x y; u32 width height clearValueCount; ptr pClearValues",
)


@dataclass(frozen=True)
class AttachmentLayout:
    """All that an invocation decides of a graphics pipeline."""

    formats: tuple[tuple[VertexAttribute | RenderTarget, TexelFormat], ...]
    partner: Shader | None
    size: tuple[int, int]

    @classmethod
    def of(cls, invocation: ShaderInvocation) -> Self:
        formats = tuple(
            (port, held.shape.format)
            for port, held in invocation.bound.items()
            if not isinstance(port, DescriptorSlot) and isinstance(held, Texels)
        )
        return cls(formats, invocation.partner, invocation.grid[:2] if invocation.partner else (1, 1))

    @property
    def attributes(self) -> dict[VertexAttribute, TexelFormat]:
        return {port: format for port, format in self.formats if isinstance(port, VertexAttribute)}

    @property
    def targets(self) -> dict[RenderTarget, TexelFormat]:
        return {port: format for port, format in self.formats if isinstance(port, RenderTarget)}


class GraphicsPipeline:
    def __init__(
        self,
        stack: ExitStack,
        device: LogicalDevice,
        shader: Shader,
        entry: EntryPoint,
        canvas: AttachmentLayout,
    ) -> None:
        self._device, self._canvas = device, canvas
        masks = [0] * max(
            (port.location + 1 for port in canvas.targets if port.location is not None), default=0
        )
        check_limit(device, "colour attachments", len(masks), device.info.limits["maxColorAttachments"])
        for each in entry.outputs:  # a component that the shader has no output for would be undefined
            if each.location < len(masks):
                masks[each.location] |= (1 << each.width) - 1 << each.component
        self._render_pass = _render_pass(stack, device, canvas.targets, len(masks))
        layout = pipeline_layout(stack, device, shader)
        stages = [shader_stage(stack, device, stage) for stage in (canvas.partner, shader) if stage]
        (width, height), blends = (
            canvas.size,
            [graphics.BlendAttachment(colorWriteMask=mask) for mask in masks],
        )
        info = graphics.PipelineCreateInfo(
            stageCount=len(stages),
            pStages=stages,
            pVertexInputState=_vertex_input(device, canvas.attributes),
            pInputAssemblyState=graphics.InputAssembly(topology=_TRIANGLE_STRIP),
            pViewportState=graphics.Viewports(
                viewportCount=1,
                pViewports=_Viewport(width=width, height=height, maxDepth=1),
                scissorCount=1,
                pScissors=_Scissor(width=width, height=height),
            ),
            pRasterizationState=graphics.Rasterization(
                rasterizerDiscardEnable=not canvas.partner, lineWidth=1
            ),
            pMultisampleState=graphics.Multisample(rasterizationSamples=1),
            pDepthStencilState=graphics.DepthStencil(
                depthTestEnable=True, depthWriteEnable=True, depthCompareOp=_ALWAYS
            ),
            pColorBlendState=graphics.Blend(attachmentCount=len(blends), pAttachments=blends),
            layout=layout.handle,
            renderPass=self._render_pass,
            basePipelineIndex=-1,
        )
        self.pipeline = VulkanPipeline(
            create_pipeline(stack, device, "vkCreateGraphicsPipelines", info), layout
        )

    def draw(
        self, stack: ExitStack, commands: CommandBuffer, resources: DeviceResources, vertices: int
    ) -> None:
        """Records the draw, once the pipeline is bound. A fragment shader's partner has three vertices."""
        canvas, (width, height) = self._canvas, self._canvas.size
        for index, port in enumerate(canvas.attributes):
            buffer = resources.held[port]
            assert isinstance(buffer, DeviceBuffer)
            commands.record("BindVertexBuffers", index, 1, ctypes.byref(buffer.handle), ctypes.byref(U64(0)))
        views = [
            image.view for port in canvas.targets if isinstance(image := resources.held[port], DeviceImage)
        ]
        area = {"renderPass": self._render_pass, "width": width, "height": height}
        info = _FramebufferCreateInfo(
            attachmentCount=len(views), pAttachments=array(Handle, views), layers=1, **area
        )
        framebuffer = create(stack, self._device, "Framebuffer", info)
        commands.record("BeginRenderPass", _RenderPassBeginInfo(framebuffer=framebuffer, **area), 0)
        commands.record("Draw", 3 if canvas.partner else vertices, 1, 0, 0)
        commands.record("EndRenderPass")


def _vertex_input(device: LogicalDevice, attributes: Mapping[VertexAttribute, TexelFormat]) -> Structure:
    count = max((port.location + 1 for port in attributes), default=0)
    check_limit(device, "vertex attributes", count, device.info.limits["maxVertexInputAttributes"])
    return graphics.VertexInput(
        vertexBindingDescriptionCount=len(attributes),
        pVertexBindingDescriptions=[
            graphics.VertexBinding(binding=index, stride=_ATTRIBUTE_BYTES) for index in range(len(attributes))
        ],
        vertexAttributeDescriptionCount=len(attributes),
        pVertexAttributeDescriptions=[
            graphics.VertexAttribute(location=port.location, binding=index, format=format.number)
            for index, (port, format) in enumerate(attributes.items())
        ],
    )


def _render_pass(
    stack: ExitStack, device: LogicalDevice, targets: Mapping[RenderTarget, TexelFormat], colours: int
) -> Handle:
    """Each target keeps what it held, wherever nothing is drawn."""
    positions = {port.location: position for position, port in enumerate(targets)}

    def reference(location: int | None) -> Structure:
        return graphics.Reference(attachment=positions.get(location, _UNUSED), layout=GENERAL_LAYOUT)

    subpass = graphics.Subpass(
        colorAttachmentCount=colours,
        pColorAttachments=[reference(location) for location in range(colours)],
        pDepthStencilAttachment=reference(None),
    )
    attachments = [
        graphics.Attachment(
            format=format.number, samples=1, initialLayout=GENERAL_LAYOUT, finalLayout=GENERAL_LAYOUT
        )
        for format in targets.values()
    ]
    info = graphics.RenderPassCreateInfo(
        attachmentCount=len(attachments), pAttachments=attachments, subpassCount=1, pSubpasses=subpass
    )
    return create(stack, device, "RenderPass", info)
