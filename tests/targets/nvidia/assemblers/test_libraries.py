"""The assemblers inside NVIDIA's libraries, against the ptxas of the same release."""

import pytest

from regfuse.support.errors import InputError
from regfuse.targets.nvidia.assemblers import libraries
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from tests.targets.nvidia.test_toolkit import CALLS

PTX = (
    CALLS.replace("  bar.sync", '  // "a quote", a \\ and a ??/\n  .loc 1 4242 0\n  bar.sync')
    + '.file 1 "here.cu"\n'
)

MAKERS = {
    "lto": (lambda workers, flags: libraries.nvjitlink(workers, flags, lto=True), []),
    "link": (lambda workers, flags: libraries.nvjitlink(workers, flags, lto=False), ["-c"]),
    "nvrtc": (libraries.nvrtc, []),
    "driver": (libraries.driver_linker, ["-c"]),
}


@pytest.mark.parametrize("kind", ["lto", "link", "nvrtc", pytest.param("driver", marks=pytest.mark.gpu)])
def test_a_library_builds_what_ptxas_does(workers, gpu_arch, kind):
    (make, flags), arch = MAKERS[kind], gpu_arch or "sm_90"
    assembler = make(workers, ["-maxrregcount=32"])
    ours = assembler.compile(PTX, arch).kernels
    theirs = Ptxas(flags=["-maxrregcount=32", *flags]).compile(PTX, arch).kernels
    assert ours.keys() == theirs.keys()
    for name, used in theirs.items():
        assert (ours[name].stack_bytes, ours[name].barriers) == (used.stack_bytes, used.barriers)
        assert 0 < ours[name].registers <= 32
    assert b"here.cu" in assembler.with_line_table(PTX, arch)
    with pytest.raises(InputError, match=r"rejects the module.*frobnicate"):
        assembler.compile(PTX.replace("bar.sync 4", "frobnicate"), arch)
