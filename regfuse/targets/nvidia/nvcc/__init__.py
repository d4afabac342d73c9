"""CUDA C++ to PTX, through nvcc: the build that the user ships, and the same with tags added."""
