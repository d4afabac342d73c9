import regfuse
from regfuse.report.comparison import print_comparison
from tests.comparison.reports import file, kernel, report
from tests.report.capture import lines_of


def test_of_many_kernels_the_worst_regressions_come_first():
    old = report(file(*(kernel(f"k{number}") for number in range(100))))
    new = report(file(*(kernel(f"k{number}", spill_bytes=4 * number) for number in range(100))))
    comparison = regfuse.compare(old, new)
    lines = lines_of(print_comparison, comparison)
    assert len(lines) < 25 and lines[1].startswith("  k99: regressed in spills")
    assert lines[-1].startswith("100 kernels: 99 regressed, 1 same")
    assert len(lines_of(print_comparison, comparison, verbose=True)) == 102
