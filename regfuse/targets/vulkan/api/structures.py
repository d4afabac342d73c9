"""The Vulkan structures for finding a device and building pipelines, with the specification's names."""

from regfuse.targets.vulkan.api.native import structure

ApplicationInfo = structure(
    "VkApplicationInfo",
    0,
    "text pApplicationName; u32 applicationVersion; text pEngineName; u32 engineVersion apiVersion",
)
_LAYERS_AND_EXTENSIONS = (
    "u32 enabledLayerCount; ptr ppEnabledLayerNames; u32 enabledExtensionCount; ptr ppEnabledExtensionNames"
)
InstanceCreateInfo = structure(
    "VkInstanceCreateInfo", 1, f"u32 flags; ptr pApplicationInfo; {_LAYERS_AND_EXTENSIONS}"
)
ExtensionProperties = structure("VkExtensionProperties", None, "char extensionName[256]; u32 specVersion")

# Members that regfuse doesn't read are folded into runs named `skipped`.
Limits = structure(
    "VkPhysicalDeviceLimits",
    None,
    """u32 skipped0[6] maxUniformBufferRange maxStorageBufferRange maxPushConstantsSize skipped1[2];
    u64 skipped2[2]; u32 maxBoundDescriptorSets maxPerStageDescriptorSamplers
    maxPerStageDescriptorUniformBuffers maxPerStageDescriptorStorageBuffers maxPerStageDescriptorSampledImages
    maxPerStageDescriptorStorageImages skipped4[10] maxVertexInputAttributes
    skipped11[21] maxComputeSharedMemorySize maxComputeWorkGroupCount[3]
    maxComputeWorkGroupInvocations maxComputeWorkGroupSize[3] skipped5[13]; size minMemoryMapAlignment;
    u64 skipped6 minUniformBufferOffsetAlignment minStorageBufferOffsetAlignment;
    u32 skipped7[14] maxColorAttachments skipped8[6] timestampComputeAndGraphics; f32 timestampPeriod;
    u32 skipped9[12]; u64 skipped10[2] nonCoherentAtomSize""",
)
Properties = structure(
    "VkPhysicalDeviceProperties",
    None,
    """u32 apiVersion driverVersion vendorID deviceID deviceType; char deviceName[256];
    u8 pipelineCacheUUID[16]; Limits limits; u32 sparseProperties[5]""",
    Limits=Limits,
)
Properties2 = structure("VkPhysicalDeviceProperties2", 1000059001, "Core properties", Core=Properties)
SubgroupProperties = structure(
    "VkPhysicalDeviceSubgroupProperties",
    1000094000,
    "u32 subgroupSize supportedStages supportedOperations quadOperationsInAllStages",
)
IdProperties = structure(
    "VkPhysicalDeviceIDProperties",
    1000071004,
    "u8 deviceUUID[16] driverUUID[16] deviceLUID[8]; u32 deviceNodeMask deviceLUIDValid",
)
DriverProperties = structure(
    "VkPhysicalDeviceDriverProperties",
    1000196000,
    "u32 driverID; char driverName[256] driverInfo[256]; u8 conformanceVersion[4]",
)
ShaderCoreProperties = structure(
    "VkPhysicalDeviceShaderCorePropertiesAMD",
    1000185000,
    """u32 skipped0[3] simdPerComputeUnit wavefrontsPerSimd wavefrontSize skipped1[4] vgprsPerSimd
    minVgprAllocation maxVgprAllocation vgprAllocationGranularity""",
)
QueueFamilyProperties = structure(
    "VkQueueFamilyProperties",
    None,
    "u32 queueFlags queueCount timestampValidBits minImageTransferGranularity[3]",
)

QueueCreateInfo = structure(
    "VkDeviceQueueCreateInfo", 2, "u32 flags queueFamilyIndex queueCount; ptr pQueuePriorities"
)
DeviceCreateInfo = structure(
    "VkDeviceCreateInfo",
    3,
    f"u32 flags queueCreateInfoCount; ptr pQueueCreateInfos; {_LAYERS_AND_EXTENSIONS}; ptr pEnabledFeatures",
)

ShaderModuleCreateInfo = structure("VkShaderModuleCreateInfo", 16, "u32 flags; size codeSize; ptr pCode")
SetLayoutBinding = structure(
    "VkDescriptorSetLayoutBinding",
    None,
    "u32 binding descriptorType descriptorCount stageFlags; ptr pImmutableSamplers",
)
SetLayoutCreateInfo = structure(
    "VkDescriptorSetLayoutCreateInfo", 32, "u32 flags bindingCount; ptr pBindings"
)
PushConstantRange = structure("VkPushConstantRange", None, "u32 stageFlags offset size")
PipelineLayoutCreateInfo = structure(
    "VkPipelineLayoutCreateInfo",
    30,
    "u32 flags setLayoutCount; ptr pSetLayouts; u32 pushConstantRangeCount; ptr pPushConstantRanges",
)
SpecializationMapEntry = structure("VkSpecializationMapEntry", None, "u32 constantID offset; size size")
SpecializationInfo = structure(
    "VkSpecializationInfo", None, "u32 mapEntryCount; ptr pMapEntries; size dataSize; ptr pData"
)
StageCreateInfo = structure(
    "VkPipelineShaderStageCreateInfo", 18, "u32 flags stage; u64 module; text pName; ptr pSpecializationInfo"
)
ComputePipelineCreateInfo = structure(
    "VkComputePipelineCreateInfo",
    29,
    "u32 flags; Stage stage; u64 layout basePipelineHandle; i32 basePipelineIndex",
    Stage=StageCreateInfo,
)
