"""Whether a launch computes something: equal bytes prove little if they are all zeros or NaNs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regfuse.runtime.invocation import Outputs
from regfuse.runtime.launch.model import Launch


@dataclass(frozen=True, kw_only=True)
class Output:
    """The elements of the buffers that a run changed, and the shares of them that are of some use."""

    elements: int
    nonzero: float
    finite: float

    @staticmethod
    def of(launch: Launch, outcome: Outputs) -> "Output":
        elements = nonzero = finite = 0
        for place, buffer in launch.buffers.items():
            if outcome.buffers[place] != buffer.filled().data:
                values = buffer.element.decode(outcome.buffers[place])
                elements += values.size
                nonzero += int(np.count_nonzero(values))
                finite += int(np.count_nonzero(np.isfinite(values)))
        return Output(elements=elements, nonzero=nonzero / (elements or 1), finite=finite / (elements or 1))

    def flaws(self) -> Iterator[str]:
        if not self.elements:
            yield "the launch writes nothing"
        elif self.nonzero < 0.5:
            yield f"only {self.nonzero:.0%} of the output is non-zero"
        elif self.finite < 1:
            yield f"only {self.finite:.2%} of the output is finite"
