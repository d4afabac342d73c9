"""Runs, compares and times SPIR-V shaders through Vulkan: on lavapipe, or on a GPU."""
