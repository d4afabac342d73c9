import json
import pickle

import regfuse
from regfuse import Figures, FileReport, KernelReport, Report
from regfuse.report.optimization import print_changes, print_files
from regfuse.support.remarks import Level, Remark, requirement, warning
from tests.helpers.examples import IR
from tests.report.capture import lines_of

ARCH = Remark("compiled for sm_90", Level.CONDITION)


def figures(registers=32, spills=0):
    return Figures(
        registers=registers, spill_bytes=spills, stack_bytes=0, shared_bytes=0, occupancy=1.0, limited_by=()
    )


def kernel(name="k", remarks=(), applied=(), **after):
    return KernelReport(
        name=name, arch="sm_90", applied=applied, remarks=remarks, before=figures(), after=figures(**after)
    )


def report(*kernels):
    return Report((FileReport(input="k.ptx", output="out.ptx", kernels=kernels),))


def bullets(lines):
    return [line.removeprefix("  - ") for line in lines if line.startswith("  - ")]


def test_what_must_be_read_is_printed_however_many_notes_come_first():
    notes = [f"note {number}" for number in range(9)]
    essential = [Remark("packed", Level.RESULT), requirement("blocks of 64"), warning("w1"), warning("w2")]
    remarks = (*notes, Remark("detail", Level.DETAIL), *essential)
    assert bullets(lines_of(print_files, report(kernel(remarks=remarks)))) == essential
    assert bullets(lines_of(print_files, report(kernel(remarks=remarks[:10])))) == notes[:3]
    assert bullets(lines_of(print_files, report(kernel(remarks=remarks)), verbose=True)) == list(remarks)


def test_symbols_are_demangled_and_a_shared_condition_is_printed_once():
    first = kernel("_Z1kILi1EEvPf", (Remark("moved").prefixed("in _Z6helperPi: "), ARCH))
    lines = lines_of(print_files, report(first, kernel("_Z1kILi2EEvPf", (ARCH,))))
    assert [line for line in lines if "(sm_90)" in line] == [f"k<{n}> (sm_90): unchanged" for n in (1, 2)]
    assert bullets(lines) == ["in helper: moved"]
    assert lines.count("note: compiled for sm_90") == 1


def test_many_kernels_get_a_summary_with_the_worst_first_and_no_warning_lost():
    kernels = [kernel(f"k{number}") for number in range(500)]
    kernels[100] = kernel("large", registers=200)
    kernels[200] = kernel("spills", spills=8)
    kernels[300] = kernel("changed", (requirement("blocks of 64"),), ("pack",), registers=24)
    kernels[499] = kernel("last", (warning("odd"),))
    lines = lines_of(print_files, report(*kernels))
    assert len(lines) < 30 and lines[0].startswith("1 of 500 kernels changed")
    names = [line.split("100%  ")[1] for line in lines if "100%" in line]
    assert names[:4] == ["changed: pack", "spills", "large", "k0"]
    assert {"last: warning: odd", "changed: blocks of 64"} <= set(lines)
    in_folder = lines_of(print_changes, report(*kernels))
    assert {"k.ptx: last: warning: odd", "k.ptx: changed: blocks of 64"} <= set(in_folder)


def test_packed_words_are_summed_up_and_each_is_in_the_json():
    result = regfuse.optimize(IR / "lane_state.ll", effort="low")
    whole = pickle.loads(pickle.dumps(result.report))  # as it comes back from a worker
    written = report(*whole.kernels)
    assert bullets(lines_of(print_files, written)) == ["packed 24 values into 3 words"]
    remarks = json.loads(json.dumps(whole.to_json()))["files"][0]["kernels"][0]["remarks"]
    assert sum(remark.endswith(": 8 values (0..15, bits 0-31)") for remark in remarks) == 3
