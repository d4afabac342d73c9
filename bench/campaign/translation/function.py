"""A function's blocks. A phi is a slot, which each predecessor fills as it ends."""

from collections import defaultdict

from bench.campaign.translation.module import Instruction, Module, UntranslatedError
from bench.campaign.translation.operations import Operations


class Function(Operations):
    def __init__(self, module: Module, code: list[Instruction]) -> None:
        super().__init__(module)
        self._id, self._block = code[0].result, ""
        self._parameters = [*module.passed]
        self._departures: dict[str, list[str]] = defaultdict(list)
        for result, name, operands in code:
            if name == "Phi":
                self.slots.append(f"{result}.slot = alloca {module.type_of[result].text}")
                for value, source in zip(operands[1::2], operands[2::2], strict=True):
                    self._departures[source].append(f"store {self.typed(value)}, ptr {result}.slot")
        self._first = next(result for result, name, _ in code if name == "Label")
        for instruction in code[1:-1]:
            self._translate(*instruction)

    def text(self) -> str:
        returned = self.module.type_of[self._id].text
        head = f"define internal {returned} @{self._id[1:]}({', '.join(self._parameters)}) {{"
        return "\n".join([head, *self.slots, f"br label {self._first}", *self.lines, "}"])

    def _translate(self, result: str, name: str, ids: list[str]) -> None:
        match name:
            case "FunctionParameter":
                self._parameters.append(self.typed(result))
            case "Variable":
                self.slots += self.module.allocated(result, ids[2:])
            case "Label":
                self._block = result
                self.lines.append(f"{result[1:]}:")
            case "Phi":
                self.lines.append(f"{result} = load {self.module.type_of[result].text}, ptr {result}.slot")
            case "FunctionCall":
                arguments = ", ".join([*self.module.passed, *map(self.typed, ids[2:])])
                self.lines.append(
                    f"{result} = call {self.module.type_of[result].text} @{ids[1][1:]}({arguments})"
                )
            case "Store":
                self.lines.append(f"store {self.typed(ids[1])}, ptr {ids[0]}")
            case "CopyMemory":
                held = self.module.type_of[ids[0]].parts[0].text
                self.lines.append(f"store {held} {self.let(f'load {held}, ptr {ids[1]}')}, ptr {ids[0]}")
            case "ControlBarrier":
                self.lines.append("call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)")
            case "LoopMerge" | "SelectionMerge" | "Line" | "NoLine":
                pass
            case _ if result:
                self.lines.append(f"{result} = {self.compute(result, name, ids[1:])}")
            case _:
                self.lines += [*self._departures[self._block], self._terminator(name, ids)]

    def _terminator(self, name: str, ids: list[str]) -> str:
        match name:
            case "Branch":
                return f"br label {ids[0]}"
            case "BranchConditional":
                return f"br {self.typed(ids[0])}, label {ids[1]}, label {ids[2]}"
            case "Switch":
                type = self.module.type_of[ids[0]].text
                cases = (f"{type} {case}, label {to}" for case, to in zip(ids[2::2], ids[3::2], strict=True))
                return f"switch {self.typed(ids[0])}, label {ids[1]} [{' '.join(cases)}]"
            case "Return":
                return "ret void"
            case "ReturnValue":
                return f"ret {self.typed(ids[0])}"
            case "Unreachable":
                return "unreachable"
        raise UntranslatedError(name)
