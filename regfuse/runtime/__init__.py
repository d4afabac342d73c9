"""Runs kernels and shaders: on an NVIDIA GPU, through Vulkan, or on the CPU's emulator.

`launch/` says what to run, `signature/` what a kernel takes, `verify/` compares two builds' results, and
`benchmark.py` their times. `invocation.py` is the contract that every device keeps.
"""
