"""The Vulkan structures for memory, descriptors and commands, with the specification's names."""

from regfuse.targets.vulkan.api.native import structure

MemoryType = structure("VkMemoryType", None, "u32 propertyFlags heapIndex")
MemoryProperties = structure(
    "VkPhysicalDeviceMemoryProperties",
    None,
    "u32 memoryTypeCount; Type memoryTypes[32]; u32 memoryHeapCount; u64 memoryHeaps[32]",
    Type=MemoryType,
)
MemoryRequirements = structure("VkMemoryRequirements", None, "u64 size alignment; u32 memoryTypeBits")
MemoryAllocateInfo = structure("VkMemoryAllocateInfo", 5, "u64 allocationSize; u32 memoryTypeIndex")

_SHARING = "u32 sharingMode queueFamilyIndexCount; ptr pQueueFamilyIndices"
BufferCreateInfo = structure("VkBufferCreateInfo", 12, f"u32 flags; u64 size; u32 usage; {_SHARING}")
BufferViewCreateInfo = structure(
    "VkBufferViewCreateInfo", 13, "u32 flags; u64 buffer; u32 format; u64 offset range"
)
BufferCopy = structure("VkBufferCopy", None, "u64 srcOffset dstOffset size")

_SUBRESOURCE_RANGE = "aspectMask baseMipLevel levelCount baseArrayLayer layerCount"
FormatProperties = structure(
    "VkFormatProperties", None, "u32 linearTilingFeatures optimalTilingFeatures bufferFeatures"
)
ImageFormatProperties = structure(
    "VkImageFormatProperties",
    None,
    "u32 maxExtent[3] maxMipLevels maxArrayLayers sampleCounts; u64 maxResourceSize",
)
ImageCreateInfo = structure(
    "VkImageCreateInfo",
    14,
    f"""u32 flags imageType format extent[3] mipLevels arrayLayers samples tiling usage; {_SHARING};
    u32 initialLayout""",
)
ImageViewCreateInfo = structure(
    "VkImageViewCreateInfo",
    15,
    f"u32 flags; u64 image; u32 viewType format components[4] {_SUBRESOURCE_RANGE}",
)
BufferImageCopy = structure(
    "VkBufferImageCopy",
    None,
    """u64 bufferOffset; u32 bufferRowLength bufferImageHeight aspectMask mipLevel baseArrayLayer layerCount;
    i32 imageOffset[3]; u32 imageExtent[3]""",
)
SamplerCreateInfo = structure(
    "VkSamplerCreateInfo",
    31,
    """u32 flags magFilter minFilter mipmapMode addressMode[3]; f32 mipLodBias; u32 anisotropyEnable;
    f32 maxAnisotropy; u32 compareEnable compareOp; f32 minLod maxLod;
    u32 borderColor unnormalizedCoordinates""",
)

DescriptorPoolSize = structure("VkDescriptorPoolSize", None, "u32 type descriptorCount")
DescriptorPoolCreateInfo = structure(
    "VkDescriptorPoolCreateInfo", 33, "u32 flags maxSets poolSizeCount; ptr pPoolSizes"
)
DescriptorSetAllocateInfo = structure(
    "VkDescriptorSetAllocateInfo", 34, "u64 descriptorPool; u32 descriptorSetCount; ptr pSetLayouts"
)
DescriptorBufferInfo = structure("VkDescriptorBufferInfo", None, "u64 buffer offset range")
DescriptorImageInfo = structure("VkDescriptorImageInfo", None, "u64 sampler imageView; u32 imageLayout")
WriteDescriptorSet = structure(
    "VkWriteDescriptorSet",
    35,
    """u64 dstSet; u32 dstBinding dstArrayElement descriptorCount descriptorType;
    ptr pImageInfo pBufferInfo pTexelBufferView""",
)

CommandPoolCreateInfo = structure("VkCommandPoolCreateInfo", 39, "u32 flags queueFamilyIndex")
CommandBufferAllocateInfo = structure(
    "VkCommandBufferAllocateInfo", 40, "u64 commandPool; u32 level commandBufferCount"
)
CommandBufferBeginInfo = structure("VkCommandBufferBeginInfo", 42, "u32 flags; ptr pInheritanceInfo")
MemoryBarrier = structure("VkMemoryBarrier", 46, "u32 srcAccessMask dstAccessMask")
ImageMemoryBarrier = structure(
    "VkImageMemoryBarrier",
    45,
    f"""u32 srcAccessMask dstAccessMask oldLayout newLayout srcQueueFamilyIndex dstQueueFamilyIndex;
    u64 image; u32 {_SUBRESOURCE_RANGE}""",
)
SubmitInfo = structure(
    "VkSubmitInfo",
    4,
    """u32 waitSemaphoreCount; ptr pWaitSemaphores pWaitDstStageMask; u32 commandBufferCount;
    ptr pCommandBuffers; u32 signalSemaphoreCount; ptr pSignalSemaphores""",
)
FenceCreateInfo = structure("VkFenceCreateInfo", 8, "u32 flags")
QueryPoolCreateInfo = structure(
    "VkQueryPoolCreateInfo", 11, "u32 flags queryType queryCount pipelineStatistics"
)
