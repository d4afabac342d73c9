"""NVIDIA GPUs: nvcc or LLVM to PTX, an assembler to machine code, and occupancy from the result."""
