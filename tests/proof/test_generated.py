"""On generated kernels, right packings are proved, and a slip that is proved harmless is so."""

from collections import Counter
from random import Random

import pytest

from bench.campaign.forms import FORMS, expected_of
from bench.campaign.kernels.generator import TINY, generate
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.passes.pack.packing import Pack
from regfuse.proof.prover import Prover
from regfuse.search.candidates.pipeline import canonicalization
from tests.proof.tampering import Slipping

STEPS = (ArraysToBitfields(force=True), Pack(force=True))


def proofs_of(workers, form_name, number, checker):
    """Asserts that the output gives the right bytes."""
    form, kernel = FORMS[form_name], generate(number, form_name.partition("-")[0], size=TINY).kernel
    program, proofs = form.read(form.make(workers, kernel)), []
    functions = {name: function.copy() for name, function in program.functions.items()}
    for function in functions.values():
        for step in canonicalization([function]).steps:
            step.run(function, form.machine)
        proofs += (proof for step in STEPS for proof in step.run(function, form.machine, checker).proofs)
    assert form.run(workers, form.verified(workers, program.write(functions))) == expected_of(workers, kernel)
    return proofs


@pytest.mark.parametrize(("form", "number"), [("nvptx-O3", 2), ("amdgcn", 58), ("spirv-variables", 18)])
def test_right_packings_are_proved(workers, form, number):
    proofs = proofs_of(workers, form, number, Prover(workers))
    assert proofs
    assert [proof for proof in proofs if proof.verdict != "proved"] == []


def test_no_slip_in_new_code_reaches_a_result(workers):
    prover, verdicts = Prover(workers), Counter()
    for number in range(12):
        proofs = proofs_of(workers, "nvptx", 58, Slipping(prover, Random(number)))
        verdicts.update({proof.verdict for proof in proofs})
    assert verdicts["refuted"] >= 6
