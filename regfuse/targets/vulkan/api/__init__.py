"""The part of Vulkan's API that building and running a shader needs, through ctypes."""
