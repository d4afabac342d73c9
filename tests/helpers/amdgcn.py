"""IR for AMD GPUs: from HIP source, and by hand."""

from ir import build as examples

ARCHES = ("gfx90a", "gfx942", "gfx1030", "gfx1100")
TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'
THREAD = "%thread = call i32 @llvm.amdgcn.workitem.id.x()"


def from_hip(source, arch, *flags):
    return examples.run(*examples.hip(str(source), *(flags or ["-O3"]), arch=arch))


def kernel(body, parameters="", attributes="", rest=""):
    """Each thread stores the body's `%result`."""
    return f"""{TRIPLE}
define amdgpu_kernel void @k(ptr addrspace(1) %out{parameters}) {attributes} {{
entry:
  {THREAD}
  {body}
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %result, ptr addrspace(1) %slot
  ret void
}}
{rest}
"""
