from threading import Event
from types import SimpleNamespace

import pytest

from regfuse.formats.ptx.format import PTX
from regfuse.search.candidates.builder import BuiltModule, CandidateBuilder
from regfuse.support.cores import limited_to
from regfuse.targets.backend import Build


@pytest.mark.parametrize(("cores", "patience", "overlaps"), [(2, 60, True), (1, 0.1, False)])
def test_building_begins_while_texts_are_made_if_a_core_is_free(workers, cores, patience, overlaps):
    began, seen = Event(), []

    def texts():
        yield b"first"
        seen.append(began.wait(patience))
        yield b"second"

    backend = SimpleNamespace(compile=lambda *_: began.set() or Build(kernels={}))
    with limited_to(cores):
        baseline = BuiltModule(PTX, "original", Build(kernels={}))
        results = CandidateBuilder(workers, backend, "sm_90", baseline, lambda _: None).try_all(texts())
    assert [each.ir for each in results] == ["first", "second"]
    assert seen == [overlaps]
