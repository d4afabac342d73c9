"""Runs a workload as far as one kernel, and keeps that call with its memory, to repeat at will."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from bench.triton_hook.workloads import WORKLOADS
from regfuse.support.errors import CannotRunError


@dataclass(frozen=True)
class Call:
    function: Any
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]  # the grid and one configuration among them

    def compile(self) -> Any:
        return self.function.run(*self.arguments, **self.keywords | {"warmup": True})

    def run(self) -> Any:
        """As the package would. Returns the compiled kernel."""
        return self.function.run(*self.arguments, **self.keywords)

    def launcher(self, kernel: Any) -> Callable[[], None]:
        """Launches that build, whatever is enabled by then."""
        named = {name: value for name, value in self.keywords.items() if name in self.function.arg_names}
        bound = self.function.signature.bind(*self.arguments, **named)
        bound.apply_defaults()
        grid = self.keywords["grid"]
        launch = kernel[(*(grid(bound.arguments) if callable(grid) else grid), 1, 1)[:3]]
        return lambda: launch(*bound.arguments.values())


class Memory:
    """Every byte of every storage that a call is given, and what they held before it."""

    def __init__(self, call: Call) -> None:
        tensors = [each for each in (*call.arguments, *call.keywords.values()) if torch.is_tensor(each)]
        storages = {each.untyped_storage().data_ptr(): each.untyped_storage() for each in tensors}
        self._bytes = [torch.empty(0, dtype=torch.uint8, device=s.device).set_(s) for s in storages.values()]
        self.initial = self.contents()

    def contents(self) -> list[Any]:
        return [each.clone() for each in self._bytes]

    def holds(self, contents: list[Any]) -> bool:
        return all(map(torch.equal, self._bytes, contents))

    def restore(self) -> None:
        for each, initial in zip(self._bytes, self.initial, strict=True):
            each.copy_(initial)


def capture(name: str, most_configurations: int, device: str = "cuda") -> tuple[list[Call], Memory]:
    """The call in each configuration. Earlier kernels are not autotuned; later ones do not run."""
    workload, _, kernel = name.rpartition("/")
    calls: list[Call] = []
    memories: list[Memory] = []
    run_function, wanted_runs = JITFunction.run, [1]

    def intercept(function: Any, *arguments: Any, **keywords: Any) -> Any:
        if function.__name__ != kernel:
            return None if calls else run_function(function, *arguments, **keywords)
        if len(calls) < wanted_runs[0]:
            calls.append(Call(function, arguments, keywords))
            memories.extend([] if memories else [Memory(calls[0])])
        return None

    def try_configurations(autotuner: Any, *arguments: Any, **keywords: Any) -> None:
        autotuner.nargs = dict(zip(autotuner.arg_names, arguments, strict=False))
        configurations = autotuner.prune_configs(keywords)
        is_wanted = autotuner.base_fn.__name__ == kernel and not calls
        count = min(len(configurations), most_configurations) if is_wanted else 1
        wanted_runs[0] = count if is_wanted else wanted_runs[0]
        for number in range(count):
            chosen = configurations[round(number * (len(configurations) - 1) / max(1, count - 1))]
            autotuner.fn.run(*arguments, **keywords, **chosen.all_kwargs())

    torch.manual_seed(0)
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(JITFunction, "run", intercept))
        stack.enter_context(mock.patch.object(Autotuner, "run", try_configurations))
        stack.enter_context(torch.device(device))
        output = WORKLOADS[workload].run(torch)
        if not calls:
            output.backward(torch.randn_like(output))
    if not calls:
        raise CannotRunError(f"{workload} did not launch {kernel}")
    return calls, memories[0]
