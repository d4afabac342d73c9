"""What ptxas could newly do after a rewrite. Here the rewrite makes an argument or a condition constant."""

import pytest

from bench.sass import mnemonics
from regfuse.formats.ptx.outline import Outline
from regfuse.runtime.cuda.runner import run_on_gpu
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.rounding.pinning import pin_roundings
from regfuse.targets.nvidia.rounding.ptx.float_ops import f32_text
from tests.targets.nvidia.rounding.kernels import launch, module, results

COUNT = "cvt.rn.f32.u32 q, n; "
KERNELS = {
    "folded_divisor": COUNT + "div.full.f32 r, a, q; OUT r",
    "fused_reciprocal": COUNT + "div.full.f32 p, 0f3F800000, q; sub.f32 r, a, p; OUT r",
    "folded_function": COUNT + "lg2.approx.ftz.f32 r, q; OUT r",
    "decided_integer": "mov.u32 i, %tid.x; add.u32 n, n, -2; mad.lo.u32 n, n, i, 3; "
    + COUNT
    + "lg2.approx.ftz.f32 r, q; OUT r",
    "decided_bits": "mov.u32 i, %laneid; add.u32 n, n, -2; mul.lo.u32 n, n, i; or.b32 q, n, 0x40400000; "
    "lg2.approx.ftz.f32 r, q; OUT r",
    "scaled_quotient": COUNT + "div.approx.ftz.f32 p, a, b; mul.rn.ftz.f32 r, p, q; OUT r",
    "two_reciprocals": "rcp.approx.ftz.f32 p, a; setp.ne.u32 t, n, 0; selp.f32 p, p, b, t; "
    "rcp.approx.ftz.f32 r, p; OUT r",
}


def operations(ptx, kernel):
    """Those that show a fold."""
    listed = mnemonics(Ptxas().compile(Outline(ptx).extract([kernel]), "sm_90").cubin)
    return sorted(name for name in listed if name.startswith("MUFU") or name.endswith(".M2"))


@pytest.fixture(scope="module")
def pinned():
    pinned = pin_roundings(module(KERNELS), "sm_90", Ptxas())
    assert not pinned.refused
    return pinned.text


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_constant_argument_changes_only_the_kernel_that_is_not_pinned(kernel, pinned):
    original = module(KERNELS)
    loose, kept = (text.replace("ld.param.u32 n, [count]", "mov.u32 n, 2") for text in (original, pinned))
    assert operations(kept, kernel) == operations(original, kernel) != operations(loose, kernel)


def test_nothing_is_added_where_no_fold_could_change_a_bit():
    """A sum that starts at 0 may become 0, whose power is exact."""
    code = "selp.f32 p, a, 0f00000000, low; mul.rn.f32 q, p, 0f3FB8AA3B; ex2.approx.f32 c, q; "
    code += "add.rn.f32 d, c, 0f3F800000; div.full.f32 r, b, d; OUT r; rcp.approx.f32 r, 0f40400000; OUT r"
    pinned = pin_roundings(module({"k": code}), "sm_90", Ptxas())
    assert not pinned.refused and "fma" not in pinned.text


@pytest.mark.gpu
def test_the_approximations_that_are_taken_for_exact_are(workers, gpu_arch):
    special = [0.0, -0.0, float("inf"), float("-inf")]
    operands = dict.fromkeys(["sqrt", "rsqrt", "lg2", "sin", "cos"], special)
    operands |= {"ex2": [*special, 256, -256, -1e38], "rcp": [*special, 1, -2, 2.0**-90, 2.0**90]}
    steps = {"folded": "mov.f32 p, {}", "run": "fma.rn.f32 p, {}, 0f3F800000, 0f80000000"}
    kernels = {
        f"{function}_{ftz[1:]}_{how}": "; ".join(
            f"{step.format(f32_text(value))}; {function}.approx{ftz}.f32 r, p; OUT r" for value in values
        )
        for function, values in operands.items()
        for ftz in ("", ".ftz")
        for how, step in steps.items()
    }
    cubin = Ptxas().compile(module(kernels, gpu_arch), gpu_arch).cubin
    found = [
        results(each)[:, 0].tobytes().hex(" ", 4)
        for each in run_on_gpu(workers, cubin, [*map(launch, kernels)])
    ]
    names = list(kernels)[::2]
    assert dict(zip(names, found[::2], strict=True)) == dict(zip(names, found[1::2], strict=True))
