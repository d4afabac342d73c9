"""The small host functions that a rewritten module calls in place of what only a GPU has.

Each is generated when first asked for, and once.
"""

import re
from collections.abc import Callable, Hashable
from functools import partial

from regfuse.runtime.emulator.amdgcn.intrinsics import Amdgcn
from regfuse.runtime.emulator.host.abi import FaultCode
from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, Signature, UntranslatableError
from regfuse.runtime.emulator.llvm.intrinsics import as_ptx
from regfuse.runtime.emulator.ptx.inline import translate


class Helpers:
    """Defines each helper function once, when a call first needs it."""

    def __init__(self, amdgcn: Amdgcn | None = None) -> None:
        self._amdgcn = amdgcn
        self._names: dict[Hashable, str] = {}
        self._definitions: list[str] = []

    def definitions(self) -> str:
        return "".join(self._definitions)

    def assembly(self, text: str, constraints: str, signature: Signature) -> str:
        text = re.sub(r";.*", "", text) if self._amdgcn else text  # which starts a comment there
        return self._define((text, constraints), signature, partial(translate, text, constraints))

    def external(self, name: str, signature: Signature, arguments: list[str]) -> str:
        """A function that the module declares but doesn't define."""
        if name == "__assertfail":
            return self._define(name, signature, _fail_assertion)
        site = len(self._names) + 1
        found = self._amdgcn.body(name, arguments, site) if self._amdgcn else None
        if not found and not name.startswith("llvm."):
            raise UntranslatableError(f"the external function {name}")
        try:
            if found:
                return self._define(site if found.is_for_one_call else name, signature, found.build)
            return self.assembly(*as_ptx(name, signature), signature)
        except UntranslatableError:
            raise UntranslatableError(f"the intrinsic {name}") from None

    def one_nan(self, type_: str) -> str:
        return self._define("one NaN", (type_, (type_,)), lambda code: code.one_nan(code.parameters[0]))

    def division(self, opcode: str, type_: str) -> str:
        return self._define(
            opcode, (type_, (type_, type_)), lambda code: code.divide(opcode, *code.parameters)
        )

    def _define(
        self, purpose: Hashable, signature: Signature, build: Callable[[HostBuilder], HostValue | None]
    ) -> str:
        if (purpose, signature) not in self._names:
            name = f"@regfuse.helper.{len(self._names)}"
            code = HostBuilder(signature)
            self._definitions.append(code.finish(name, build(code)))
            self._names[purpose, signature] = name
        return self._names[purpose, signature]


def _fail_assertion(code: HostBuilder) -> None:
    condition, file, line = (code.resize(code.as_integer(value), 64) for value in code.parameters[:3])
    code.fault(FaultCode.ASSERTION, condition, file, line)
