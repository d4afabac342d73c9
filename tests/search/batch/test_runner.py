import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import regfuse
from regfuse.search.batch import runner
from regfuse.search.batch.runner import BatchRunner, FileTask
from regfuse.support.cores import limited_to
from tests.helpers.examples import IR, deck_kernel, module
from tests.search.batch import work


def outcomes(runner, *orders):
    received = {}
    runner.run([FileTask(order, None, work.obey) for order in orders], received.__setitem__)
    return [received[number] for number in range(len(orders))]


def test_a_crash_or_a_bug_costs_only_its_file(monkeypatch):
    monkeypatch.delenv("REGFUSE_TRACEBACK", raising=False)
    counts = []
    with limited_to(6):
        runner = BatchRunner(jobs=2, progress=lambda *count: counts.append(count))
        crashed, first, buggy, second = outcomes(runner, b"crash", b"3", b"0", b"4")
    assert "ended by signal 9" in str(crashed)
    assert "internal error (ZeroDivisionError" in str(buggy)
    assert (first, second) == ((4, 3), (3, 3))  # each of two jobs gets half of six cores
    assert counts == [(done, 4) for done in range(5)]


def test_an_executor_gets_a_bounded_queue_and_one_core_a_task(monkeypatch):
    monkeypatch.setattr(runner, "_MOST_SUBMITTED", 2)
    with ThreadPoolExecutor(2) as executor:
        assert outcomes(BatchRunner(executor=executor), b"1", b"2", b"3") == [(12, 1), (6, 1), (4, 1)]
    assert "cannot schedule" in str(outcomes(BatchRunner(executor=executor), b"1")[0])


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds()


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_an_interrupt_leaves_no_process_and_no_file(tmp_path):
    note = tmp_path / "note"

    def interrupt_once_started():
        if eventually(lambda: note.exists() and note.read_text()):
            os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as meanwhile, pytest.raises(KeyboardInterrupt):
        meanwhile.submit(interrupt_once_started)
        BatchRunner(jobs=1).run([FileTask(bytes(note), None, work.start_a_compiler_and_hang)] * 2, print)
    signal.signal(signal.SIGINT, previous)
    lane, compiler, scratch = note.read_text().split()
    assert (is_running(int(lane)), Path(scratch).exists()) == (False, False)
    assert eventually(lambda: not is_running(int(compiler)))


def test_dask_workers_need_none_of_the_callers_files(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    for folder in ("workers", "caller/in/headers"):
        (tmp_path / folder).mkdir(parents=True)
    # Relative names mean nothing in the workers' own folder.
    monkeypatch.chdir(tmp_path / "workers")
    monkeypatch.setattr(sys, "path", [os.path.realpath(folder) for folder in sys.path])
    settings = {"host": "127.0.0.1", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its status port; not 8787
    with LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster, Client(cluster) as client:
        monkeypatch.chdir(tmp_path / "caller")
        Path("in/array.spv").write_bytes((IR / "shaders/array_64x2.spv").read_bytes())
        Path("in/bad.ll").write_text("\nnonsense\n")
        Path("in/headers/k.h").write_text("__attribute__((global)) void k(int *p) { *p = 1; }")
        Path("in/k.cu").write_text('#include "k.h"\n')
        source = regfuse.CudaSource("in", include=["in/headers"])
        report = regfuse.optimize_files(source, output="out", executor=client.get_executor(), effort="low")
        assert list(client.run(os.listdir).values()) == [[]]
    shader, bad, cuda = report.files
    assert (shader.output, shader.kernels[0].applied) == ("out/array.spv", ("arrays",))
    assert (bad.error.startswith("in/bad.ll:2: invalid LLVM IR"), report.exit_status) == (True, 2)
    assert (cuda.error, sorted(path.name for path in Path("out").iterdir())) == (
        None,
        ["array.spv", "k.cu.ptx"],
    )


def test_an_output_that_cannot_be_written_fails_only_its_file(tmp_path):
    for name in ("a.ll", "b.ll"):
        (tmp_path / name).write_text(module(deck_kernel()))
    (tmp_path / "out/a.ll").mkdir(parents=True)
    with ThreadPoolExecutor(1) as executor:
        inputs = [tmp_path / "a.ll", tmp_path / "b.ll"]
        first, second = regfuse.optimize_files(
            inputs, output=tmp_path / "out", executor=executor, passes=[]
        ).files
    assert ("can't write it" in first.error, second.error) == (True, None)
