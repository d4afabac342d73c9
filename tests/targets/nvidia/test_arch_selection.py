import pytest

from regfuse.support.errors import InputError
from regfuse.targets.backend import Build
from regfuse.targets.nvidia import arch_selection
from regfuse.targets.nvidia.arch_selection import build_for_default_arch, starting_arch
from tests.targets.nvidia.modules import assembly, kernel


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(arch_selection, "local_arch", lambda workers: None)


class Recording:
    def __init__(self, compile):
        self.tried = []
        self._compile = compile

    def compile(self, ir, arch):
        self.tried.append(arch)
        return self._compile(ir, arch)


@pytest.mark.parametrize(
    ("requested", "declared", "local", "expected", "remark"),
    [
        ("sm_80", "sm_89", "sm_86", "sm_80", None),
        (None, "sm_89", "sm_86", "sm_89", None),
        (None, None, "sm_86", "sm_86", "this machine's GPU"),
        (None, None, None, "sm_90", "no GPU"),
        (None, "sm_30", None, "sm_75", "the IR names sm_30"),
        (None, "sm_101a", None, "sm_110a", "sm_101a"),
        (None, "generic", None, "sm_90", "generic"),
        (None, None, "sm_70", "sm_75", "GPU is sm_70"),
        (None, None, "sm_105", "sm_103", "GPU is sm_105"),
    ],
)
def test_starting_arch(workers, monkeypatch, requested, declared, local, expected, remark):
    monkeypatch.setattr(arch_selection, "local_arch", lambda workers: local)
    arch, remarks = starting_arch(workers, requested, declared)
    assert arch == expected
    assert [remark in text for text in remarks] == ([True] if remark else [])


def test_a_requested_architecture_must_exist(workers):
    with pytest.raises(InputError, match="sm_30"):
        starting_arch(workers, "sm_30", None)


WGMMA = assembly("wgmma.fence.sync.aligned;")
TCGEN05 = kernel("call void @llvm.nvvm.tcgen05.wait.ld()")


@pytest.mark.parametrize(
    ("module", "declared", "tried"),
    [
        (kernel(), "sm_80", ["sm_80"]),
        ('source_filename = "wgmma.cu"\n' + kernel(), "sm_80", ["sm_80"]),
        (WGMMA, None, ["sm_90a"]),
        (WGMMA, "sm_120", ["sm_90a"]),
        (TCGEN05, None, ["sm_100a"]),
        (TCGEN05, "sm_103", ["sm_103a"]),
        (TCGEN05, "sm_100f", ["sm_100f"]),
        (assembly("barrier.cluster.arrive;"), "sm_75", ["sm_75", "sm_90"]),
        (assembly("setmaxnreg.dec.sync.aligned.u32 40;"), "sm_120", ["sm_120", "sm_120a"]),
        (kernel("call void @llvm.nvvm.cp.async.wait.all()"), "sm_75", ["sm_75", "sm_80"]),
    ],
    ids=lambda value: "" if "\n" in str(value) else str(value),
)
def test_a_default_is_raised_as_far_as_the_module_needs(workers, backend, module, declared, tried):
    recording = Recording(backend.compile)
    arch, build, remarks = build_for_default_arch(recording, workers, module, None, declared)
    assert recording.tried == tried
    assert arch == tried[-1]
    assert f".target {arch}\n" in build.ptx
    assert [arch in remark for remark in remarks] == ([] if arch == declared else [True])


@pytest.mark.parametrize(
    ("module", "requested"), [(WGMMA, "sm_90"), (assembly("nonsense;"), None)], ids=["requested", "broken"]
)
def test_nothing_else_is_tried_where_it_must_not_or_cannot_help(workers, backend, module, requested):
    recording = Recording(backend.compile)
    with pytest.raises(InputError, match="sm_90"):
        build_for_default_arch(recording, workers, module, requested, None)
    assert recording.tried == ["sm_90"]


def host_backend(accepted):
    def compile(ir, arch):
        if arch != accepted:
            raise RuntimeError(f"ptxas: Instruction 'mma' not supported on .target '{arch}'")
        return Build(kernels={})

    return Recording(compile)


def test_a_hosts_back_end_may_raise_its_own_exceptions(workers):
    assert build_for_default_arch(host_backend("sm_120a"), workers, "", None, None)[0] == "sm_120a"


def test_the_first_failure_is_reported_when_no_architecture_serves(workers):
    with pytest.raises(RuntimeError, match="'sm_90'"):
        build_for_default_arch(host_backend(None), workers, "", None, None)
