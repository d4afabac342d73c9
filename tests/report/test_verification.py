from regfuse import KernelVerification, Verification
from regfuse.report.verification import print_verification
from tests.report.capture import lines_of


def test_of_many_kernels_those_that_differ_come_first():
    verdicts = ["equal"] * 50 + ["incomplete"] * 20 + ["different"]
    kernels = (
        KernelVerification(name=f"_Z1kILi{number}EEvv", verdict=verdict, device="cpu", derived=True)
        for number, verdict in enumerate(verdicts)
    )
    verification = Verification(tuple(kernels))
    lines = lines_of(print_verification, verification)
    assert len(lines) < 15 and lines[0].startswith("k<70>: DIFFERENT")
    assert lines[-1] == "71 kernels: 1 DIFFERENT, 20 not fully tested, 50 equal"
    assert len(lines_of(print_verification, verification, verbose=True)) == 72
