import pytest

from regfuse.passes.budget import Budget
from regfuse.passes.narrowing import Narrow
from regfuse.search.candidates import parallel, pass_manager
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.candidates.pool import CandidatePool
from regfuse.search.candidates.space import FOLDED
from regfuse.search.inputs import Input
from regfuse.search.options import checked_options
from regfuse.search.session import Session
from regfuse.search.toolchains.job import Job
from regfuse.support.cores import limited_to
from regfuse.support.workers import WorkerLostError
from tests.passes.ptx_kernels import kernel

KERNEL = kernel("ld.global.u32 %r2, [%p]; add.s64 %q, %p, 8; st.global.u32 [%q], %r2;")
BUDGETS = [Pipeline.of(Budget(registers=count)) for count in (32, 40, 48, 56)]
PIPELINES = [Pipeline.of(Narrow()), BUDGETS[0], Pipeline.of(Narrow()) | BUDGETS[0], FOLDED, *BUDGETS]


@pytest.fixture
def search(workers, monkeypatch):
    """Gives all that a round's pool holds, and the passes that ran in this process for it."""
    run_pass = pass_manager.run_pass

    def run(cores, **options):
        job = Job(workers=workers, given=Input(KERNEL.encode()), options=checked_options(**options))
        ran = []
        monkeypatch.setattr(pass_manager, "run_pass", lambda *given: ran.append(given[0]) or run_pass(*given))
        with limited_to(cores):
            evaluator = Session(job).evaluator
            runner = parallel.ParallelRunner(evaluator.passes, "k", evaluator.builder)
            pool = CandidatePool(evaluator.passes, "k", runner)
            added = [(each.pipeline, each.effective, each.text) for each in pool.add(PIPELINES, 3)]
        return (added, {asked: each.pipeline for asked, each in pool.by_pipeline.items()}), ran

    return run


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(parallel, "_LEAST_WORK", 0)
    monkeypatch.setattr(parallel, "_MOST_PROCESSES", 2)


def test_workers_give_the_candidates_that_one_process_does(search, any_size):
    (alone, ran_alone), (together, ran_together) = search(cores=1), search(cores=4)
    assert together == alone
    added, tried = together
    assert len(added) == 3 and len(tried) > 4 and BUDGETS[-1] not in tried
    assert ran_alone and not ran_together


def test_a_small_kernel_starts_no_worker(search):
    assert search(cores=4)[1]


def test_passes_that_are_being_proved_run_here(search, any_size):
    assert search(cores=4, prove=True)[1]


def test_a_lost_worker_costs_no_candidate(search, any_size, workers, monkeypatch):
    def lose(function, *arguments, call=workers.call, **how):
        if function is parallel._run_in_worker:
            raise WorkerLostError("", -9, False)
        return call(function, *arguments, **how)

    monkeypatch.setattr(workers, "call", lose)
    assert search(cores=4)[0] == search(cores=1)[0]
