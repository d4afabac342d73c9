from dataclasses import replace

from bench.cost_model import Kernel, cross_validate, main
from bench.launches import timed_cuda_kernels
from bench.speed.records import Entry, Record, Setup, write_record
from regfuse.targets.backend import Resources

START = Resources(registers=128, instructions=1000)


def record(kernel, speed, recipe="budget(registers=80)", registers=80):
    baseline = Entry(recipe="nothing", used=START, occupancy=0.25, speed=1)
    candidate = Entry(recipe=recipe, used=replace(START, registers=registers), occupancy=0.375, speed=speed)
    return Record(
        kernel=kernel,
        setup=Setup(gpu="a GPU", arch="sm_90", tools="", source=""),
        inputs="",
        block=(256, 1, 1),
        final={"baseline": baseline},
        candidates={"tune": [baseline, candidate]},
    )


def test_a_project_has_no_say_in_its_own_weights():
    folds = cross_validate([Kernel.of(record("gains/k", 1.2)), Kernel.of(record("loses/k", 0.9))])
    assert (folds["gains"].speeds, folds["loses"].speeds) == ([1.0], [0.9])


def test_a_build_that_only_tune_makes_is_no_choice():
    assert not Kernel.of(record("a/k", 2, "prefetch + budget(registers=80)")).speeds


def test_the_status_says_whether_a_left_out_kernel_is_slower(tmp_path, capsys):
    assert main([str(tmp_path)]) == 2
    first, *_, last = sorted(timed_cuda_kernels())
    write_record(tmp_path / f"{first}.json", record(first, 1.2))
    for speed, status in (1.1, 0), (0.9, 1):
        write_record(tmp_path / f"{last}.json", record(last, speed))
        assert main([str(tmp_path)]) == status
    assert "runs at 0.900x" in capsys.readouterr().out
