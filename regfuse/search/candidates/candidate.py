"""A candidate: what one pipeline makes of one kernel. Each part is computed when first asked for."""

from functools import cached_property

from regfuse.search.candidates.choice import Choice
from regfuse.search.candidates.pass_manager import PassManager
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.candidates.rewrite import Rewrite


def module_text(passes: PassManager, choice: Choice) -> bytes:
    return passes.program.write(passes.module_rewrite(choice).functions)


class Candidate:
    def __init__(self, passes: PassManager, kernel: str, pipeline: Pipeline) -> None:
        self._passes = passes
        self._kernel = kernel
        self.pipeline = pipeline

    @property
    def rewrite(self) -> Rewrite:
        return self._passes.run(self.pipeline, self._passes.scope.owned[self._kernel])

    @property
    def choice(self) -> Choice:
        """The starting point, with this kernel rewritten."""
        return self._passes.start.with_rewrites({self._kernel: self.rewrite})

    @cached_property
    def excerpt(self) -> bytes:
        """What tells it from the kernel's other candidates."""
        return self._passes.program.excerpt(self.rewrite.functions)

    @cached_property
    def text(self) -> bytes:
        """The whole module, ready to build."""
        return module_text(self._passes, self.choice)

    @cached_property
    def effective(self) -> Pipeline:
        """The pipeline without its steps that change nothing."""
        return self._passes.effective(self.pipeline, self._passes.scope.owned[self._kernel])
