"""Creates a graphics pipeline that is compiled and never drawn with.

Drivers drop what the pipeline's state makes useless, so this state keeps everything that a shader can
write: every colour at full precision, depth and stencil.
"""

import ctypes
from contextlib import ExitStack

from regfuse.targets.vulkan.api.devices import LogicalDevice
from regfuse.targets.vulkan.api.native import Handle, Structure, array, structure
from regfuse.targets.vulkan.api.pipelines import (
    check_limit,
    create,
    create_pipeline,
    pipeline_layout,
    shader_stage,
)
from regfuse.targets.vulkan.api.shader import GraphicsState, Shader

_RGBA32_FLOAT, _D32_FLOAT_S8 = 109, 130
_ATTRIBUTE_BYTES = 32  # the most that one takes
_UNUSED = 0xFFFFFFFF
_GENERAL_LAYOUT = _ONE = 1
_TRIANGLE_LIST, _LESS, _SECOND_SOURCE_COLOUR, _ALL_COMPONENTS = 3, 1, 15, 0xF
_VIEWPORT_AND_SCISSOR = (0, 1)

VertexBinding = structure("VkVertexInputBindingDescription", None, "u32 binding stride inputRate")
VertexAttribute = structure("VkVertexInputAttributeDescription", None, "u32 location binding format offset")
VertexInput = structure(
    "VkPipelineVertexInputStateCreateInfo",
    19,
    """u32 flags vertexBindingDescriptionCount; ptr pVertexBindingDescriptions;
    u32 vertexAttributeDescriptionCount; ptr pVertexAttributeDescriptions""",
)
InputAssembly = structure(
    "VkPipelineInputAssemblyStateCreateInfo", 20, "u32 flags topology primitiveRestartEnable"
)
Viewports = structure(
    "VkPipelineViewportStateCreateInfo",
    22,
    "u32 flags viewportCount; ptr pViewports; u32 scissorCount; ptr pScissors",
)
Rasterization = structure(
    "VkPipelineRasterizationStateCreateInfo",
    23,
    "u32 flags depthClampEnable rasterizerDiscardEnable skipped[7]; f32 lineWidth",
)
Multisample = structure(
    "VkPipelineMultisampleStateCreateInfo",
    24,
    "u32 flags rasterizationSamples skipped0[2]; ptr pSampleMask; u32 skipped1[2]",
)
DepthStencil = structure(
    "VkPipelineDepthStencilStateCreateInfo",
    25,
    "u32 flags depthTestEnable depthWriteEnable depthCompareOp skipped0 stencilTestEnable skipped1[16]",
)
BlendAttachment = structure(
    "VkPipelineColorBlendAttachmentState",
    None,
    "u32 blendEnable srcColorBlendFactor dstColorBlendFactor colorBlendOp srcAlphaBlendFactor "
    "dstAlphaBlendFactor alphaBlendOp colorWriteMask",
)
Blend = structure(
    "VkPipelineColorBlendStateCreateInfo",
    26,
    "u32 skipped[3] attachmentCount; ptr pAttachments; f32 blendConstants[4]",
)
Dynamic = structure("VkPipelineDynamicStateCreateInfo", 27, "u32 flags dynamicStateCount; ptr pDynamicStates")
PipelineCreateInfo = structure(
    "VkGraphicsPipelineCreateInfo",
    28,
    """u32 flags stageCount; ptr pStages pVertexInputState pInputAssemblyState pTessellationState
    pViewportState pRasterizationState pMultisampleState pDepthStencilState pColorBlendState pDynamicState;
    u64 layout renderPass; u32 subpass; u64 basePipelineHandle; i32 basePipelineIndex""",
)
Attachment = structure(
    "VkAttachmentDescription", None, "u32 flags format samples skipped[4] initialLayout finalLayout"
)
Reference = structure("VkAttachmentReference", None, "u32 attachment layout")
Subpass = structure(
    "VkSubpassDescription",
    None,
    """u32 flags pipelineBindPoint inputAttachmentCount; ptr pInputAttachments; u32 colorAttachmentCount;
    ptr pColorAttachments pResolveAttachments pDepthStencilAttachment; u32 preserveAttachmentCount;
    ptr pPreserveAttachments""",
)
RenderPassCreateInfo = structure(
    "VkRenderPassCreateInfo",
    38,
    """u32 flags attachmentCount; ptr pAttachments; u32 subpassCount; ptr pSubpasses; u32 dependencyCount;
    ptr pDependencies""",
)


def build_graphics(
    stack: ExitStack, device: LogicalDevice, shader: Shader, drawing: GraphicsState, flags: int
) -> Handle:
    colour_count = max(drawing.colours, default=-1) + 1
    check_limit(device, "colour attachments", colour_count, device.info.limits["maxColorAttachments"])
    stages = [shader_stage(stack, device, stage) for stage in (shader, drawing.partner)]
    blend = BlendAttachment(
        blendEnable=drawing.blends_two_sources,
        srcColorBlendFactor=_ONE,
        dstColorBlendFactor=_SECOND_SOURCE_COLOUR if drawing.blends_two_sources else 0,
        colorWriteMask=_ALL_COMPONENTS,
    )
    info = PipelineCreateInfo(
        flags=flags,
        stageCount=len(stages),
        pStages=stages,
        pVertexInputState=_vertex_input(device, drawing),
        pInputAssemblyState=InputAssembly(topology=_TRIANGLE_LIST),
        pViewportState=Viewports(viewportCount=1, scissorCount=1),
        pRasterizationState=Rasterization(lineWidth=1),
        pMultisampleState=Multisample(rasterizationSamples=1),
        pDepthStencilState=DepthStencil(
            depthTestEnable=True, depthWriteEnable=True, depthCompareOp=_LESS, stencilTestEnable=True
        ),
        pColorBlendState=Blend(attachmentCount=colour_count, pAttachments=[blend] * colour_count),
        pDynamicState=Dynamic(
            dynamicStateCount=2, pDynamicStates=array(ctypes.c_uint32, _VIEWPORT_AND_SCISSOR)
        ),
        layout=pipeline_layout(stack, device, shader).handle,
        renderPass=_render_pass(stack, device, drawing, colour_count),
        basePipelineIndex=-1,
    )
    return create_pipeline(stack, device, "vkCreateGraphicsPipelines", info)


def _vertex_input(device: LogicalDevice, drawing: GraphicsState) -> Structure:
    count = max(drawing.attributes, default=-1) + 1
    check_limit(device, "vertex attributes", count, device.info.limits["maxVertexInputAttributes"])
    attributes = [
        VertexAttribute(location=location, format=format, offset=_ATTRIBUTE_BYTES * location)
        for location, format in drawing.attributes.items()
    ]
    bindings = [VertexBinding(stride=_ATTRIBUTE_BYTES * count)] if attributes else []
    return VertexInput(
        vertexBindingDescriptionCount=len(bindings),
        pVertexBindingDescriptions=bindings,
        vertexAttributeDescriptionCount=len(attributes),
        pVertexAttributeDescriptions=attributes,
    )


def _render_pass(
    stack: ExitStack, device: LogicalDevice, drawing: GraphicsState, colour_count: int
) -> Handle:
    attachments: list[Structure] = []

    def attach(format: int | None) -> Structure:
        if format is None:
            return Reference(attachment=_UNUSED)
        attachments.append(
            Attachment(format=format, samples=1, initialLayout=_GENERAL_LAYOUT, finalLayout=_GENERAL_LAYOUT)
        )
        return Reference(attachment=len(attachments) - 1, layout=_GENERAL_LAYOUT)

    subpass = Subpass(
        inputAttachmentCount=drawing.input_attachments,
        pInputAttachments=[attach(_RGBA32_FLOAT) for _ in range(drawing.input_attachments)],
        colorAttachmentCount=colour_count,
        pColorAttachments=[attach(drawing.colours.get(location)) for location in range(colour_count)],
        pDepthStencilAttachment=attach(_D32_FLOAT_S8),
    )
    info = RenderPassCreateInfo(
        attachmentCount=len(attachments), pAttachments=attachments, subpassCount=1, pSubpasses=subpass
    )
    return create(stack, device, "RenderPass", info)
