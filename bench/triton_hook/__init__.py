"""fla-core's and liger-kernel's kernels, as their own functions launch them, through the Triton hook.

Each kernel gets the fastest of several of its autotuning configurations. Every byte of its arguments is
compared with and without regfuse, and the builds are then timed afresh. It needs a GPU, Triton and PyTorch.
"""
