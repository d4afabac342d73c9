"""Vulkan drivers as back ends for SPIR-V."""
