import pytest

from bench.sass import count_instructions
from regfuse.support.errors import InputError
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from tests.helpers.nvvm import NvvmBackend
from tests.targets.nvidia.modules import TRIPLE, counted_loop, kernel

ROUTES = {
    "llc": NvptxBackend,
    "libNVVM": NvvmBackend,
    "nvJitLink": lambda workers: NvvmBackend(workers, link_time=True),
}
through_nvvm = pytest.mark.parametrize("route", ["libNVVM", "nvJitLink"])


@pytest.mark.parametrize("debug", [False, True], ids=["release", "debug"])
@pytest.mark.parametrize("route", ROUTES)
def test_only_the_tagged_loop_stays_rolled_in_machine_code(workers, route, debug):
    backend = ROUTES[route](workers)
    builds = [backend.compile(counted_loop(rolled, debug), "sm_100") for rolled in (True, False)]
    assert [count_instructions(build.cubin, "MUFU") for build in builds] == [1, 8]


@through_nvvm
def test_a_debug_build_has_the_code_of_a_release_build(workers, route):
    backend = ROUTES[route](workers)
    debug, release = (backend.compile(counted_loop(True, debug), "sm_100") for debug in (True, False))
    assert debug.kernels == release.kernels


@through_nvvm
def test_every_kernel_is_measured_however_it_is_marked(workers, route):
    annotated = """
define void @old(ptr %p) {
  store i32 1, ptr %p
  ret void
}
@llvm.used = appending global [1 x ptr] [ptr @old], section "llvm.metadata"
!nvvm.annotations = !{!0}
!nvvmir.version = !{!1}
!0 = !{ptr @old, !"kernel", i32 1}
!1 = !{i32 2, i32 0}
"""
    backend = ROUTES[route](workers)
    kernels = backend.compile(
        kernel("store i32 %n, ptr %p", annotated).removeprefix(TRIPLE), "sm_120"
    ).kernels
    assert set(kernels) == {"k", "old"}
    assert all(used.registers and used.instructions for used in kernels.values())
    assert f"{route} 13." in backend.description


@through_nvvm
def test_an_older_architecture_is_refused(workers, route):
    with pytest.raises(InputError, match="sm_100 or later"):
        ROUTES[route](workers).compile(kernel(), "sm_90")


@through_nvvm
@pytest.mark.parametrize(
    ("module", "message"),
    [
        (kernel("call void @absent()", "declare void @absent()"), "absent"),
        (
            kernel(
                "%x = load fp128, ptr %p\n%y = call fp128 @llvm.tan.f128(fp128 %x)\nstore fp128 %y, ptr %p"
            ),
            "library call",
        ),
        ("define", "not valid LLVM IR"),
    ],
    ids=["unresolved", "unsupported", "invalid"],
)
def test_a_module_at_fault_gets_one_clear_error(workers, route, module, message):
    with pytest.raises(InputError, match=message):
        ROUTES[route](workers).compile(module, "sm_100")
