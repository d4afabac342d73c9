"""Prints a kernel's tree as LLVM IR, directly in SSA form: only arrays are in memory."""

import re

from bench.campaign.kernels import tree
from bench.campaign.kernels.llvm.expressions import UndeclaredError
from bench.campaign.kernels.llvm.function import Function

_FOR_AMD = {
    r"nvptx64-nvidia-cuda": "amdgcn-amd-amdhsa",
    r"ptx_kernel": "amdgpu_kernel",
    r"nvvm\.read\.ptx\.sreg\.tid": "amdgcn.workitem.id",
    r"call i32 @llvm\.nvvm\.read\.ptx\.sreg\.ntid.*": f"freeze i32 {tree.THREADS}",
    r"nvvm\.barrier.*": "amdgcn.s.barrier()",
    r'", "[rl]"\(': '", "v"(',
    r"(%\S+) = alloca (.*)": r"\1.own = alloca \2, addrspace(5)\n"
    r"  \1 = addrspacecast ptr addrspace(5) \1.own to ptr",
    r"(lifetime\.\w+)\.p0\(ptr (%\w+)": r"\1.p5(ptr addrspace(5) \2.own",
    r"(%\S+) = call i32 @llvm\.nvvm\.shfl.*?, (.*), (.*), i32 31\)": r"\1.byte = shl \3, 2\n"
    r"  \1 = call i32 @llvm.amdgcn.ds.bpermute(i32 \1.byte, \2)",
}


def to_llvm(kernel: tree.Function) -> str:
    """For NVPTX."""
    definitions: dict[object, str] = {}
    Function(kernel, definitions, is_kernel=True)
    return "\n".join(['target triple = "nvptx64-nvidia-cuda"', *definitions.values(), ""])


def to_amdgcn(kernel: tree.Function) -> str:
    """As clang would give it: private storage, used through flat pointers."""
    text = to_llvm(kernel)
    for pattern, replacement in _FOR_AMD.items():
        text = re.sub(pattern, replacement, text)
    return text


def is_whole(kernel: tree.Function) -> bool:
    """Whether everything that it reads has been set."""
    try:
        to_llvm(kernel)
    except UndeclaredError:
        return False
    return True
