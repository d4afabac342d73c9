"""Runs and times cubins on an NVIDIA GPU, through cuda-python."""

from regfuse.runtime.cuda.driver import LaunchRefusedError
from regfuse.runtime.cuda.runner import run_on_gpu
from regfuse.runtime.cuda.timing import Timing, time_in_process, time_on_gpu

__all__ = ["LaunchRefusedError", "Timing", "run_on_gpu", "time_in_process", "time_on_gpu"]
