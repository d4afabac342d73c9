"""The Vulkan calls that a worker makes to run a shader: memory, descriptors, commands and pipelines."""
