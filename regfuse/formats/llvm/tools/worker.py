"""The calls into llvmlite. They can abort, so each runs in a worker; `llvm_tools` is the caller's side.

Every module gets a fresh context, since a shared one renames the struct types that it has seen.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from regfuse.formats.llvm.syntax import NAME, plain_name
from regfuse.formats.llvm.tools.float_literals import respell_floats
from regfuse.formats.llvm.tools.nvvm_reflect import answer_reflection

TRIPLE = "nvptx64-nvidia-cuda"


def canonical(source: str | bytes) -> str:
    """Parse, upgrade and verify text or bitcode, and print it in the form that `LlvmModule` reads."""
    try:
        return _canonical(source)
    except RuntimeError:
        if isinstance(source, bytes) or (respelled := respell_floats(source)) == source:
            raise
        return _canonical(respelled)


def bitcode(text: str) -> bytes:
    with _parsed(text) as module:
        return bytes(module.as_bitcode())


def optimized(text: str, arch: str) -> str:
    """LLVM's -O3. Clang's -O0 forbids optimizing and inlining each function, which is lifted first."""
    text = re.sub(
        r"^attributes #\d+ = .* optnone .*$",
        lambda group: re.sub(r" (noinline|optnone)(?= )", "", group[0]).replace("{ }", "{ nounwind }"),
        text,
        flags=re.MULTILINE,
    )
    with _parsed(text) as module:
        _run_o3(module, arch)
        return _printed(module)


def with_libdevice(text: str, wanted: list[str], libdevice: Path, arch: str) -> str:
    """Link and inline these libdevice functions. They are optimized apart, and the caller's code is not."""
    with _parsed(libdevice.read_bytes()) as library:
        for function in library.functions:
            if not function.is_declaration and function.name not in wanted:
                function.linkage = "internal"
        _run_passes(library, arch, "global_dead_code_eliminate", "strip_dead_prototype")
        subset = answer_reflection(str(library), text)
    with _parsed(text) as module, _parsed(subset) as library:
        library.triple, library.data_layout = module.triple, module.data_layout
        _run_o3(library, arch)
        linked = [function.name for function in library.functions if not function.is_declaration]
        # Linking needs both modules in one context, and libdevice's version marks don't belong in ours.
        body = re.sub(r"^![a-z][\w.]* = .*\n", "", str(library), flags=re.MULTILINE)
        module.link_in(llvm.parse_assembly(body, context=module._context))
        for name in set(linked) & set(wanted):
            module.get_function(name).linkage = "internal"
        _run_passes(module, arch, "always_inliner")
        return _printed(module)


def _canonical(source: str | bytes) -> str:
    with _parsed(source) as module:
        if not module.triple.replace("unknown", "").strip("-"):  # Triton names none
            module.triple = TRIPLE
        if module.triple.startswith("amdgcn-"):  # only the layout tells how wide its pointers are
            module.data_layout = str(_target_machine(module, "").target_data)
        return _printed(module)


@contextmanager
def _parsed(source: str | bytes) -> Iterator[Any]:
    parse = llvm.parse_bitcode if isinstance(source, bytes) else llvm.parse_assembly
    with llvm.create_context() as context, parse(source, context=context) as module:
        module.verify()
        named = re.match(r"; ModuleID = '(.*)'", source) if isinstance(source, str) else None
        module.name = named[1] if named else "regfuse"
        yield module


def _printed(module: Any) -> str:
    text = str(module)
    type_names = set(re.findall(rf"^(%{NAME}) = type ", text, re.MULTILINE))
    bodies = text[text.find("\ndefine ") :]
    local_names = {*re.findall(rf"^  (%{NAME}) = ", bodies, re.MULTILINE)}
    for header in re.findall(r"^define .*", bodies, re.MULTILINE):
        local_names.update(re.findall(rf" (%{NAME})[,)]", header))
    if clashes := {plain_name(name) for name in type_names & local_names}:
        _rename_locals(module, clashes)
        text = str(module)
    return text


def _rename_locals(module: Any, clashes: set[str]) -> None:
    if any(name.isdigit() for name in clashes):
        clashes = clashes | {""}
    for function in module.functions:
        instructions = (instruction for block in function.blocks for instruction in block.instructions)
        for value in [] if function.is_declaration else [*function.arguments, *instructions]:
            if value.name in clashes and str(value.type) != "void":
                value.name = f"{value.name}.value"


def _target_machine(module: Any, arch: str) -> Any:
    llvm.initialize_all_targets()
    return llvm.Target.from_triple(module.triple).create_target_machine(cpu=arch, codemodel="default")


def _pass_builder(module: Any, arch: str) -> Any:
    machine = _target_machine(module, arch)
    module.data_layout = module.data_layout or str(machine.target_data)
    return llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))


def _run_o3(module: Any, arch: str) -> None:
    builder = _pass_builder(module, arch)
    builder.getModulePassManager().run(module, builder)


def _run_passes(module: Any, arch: str, *passes: str) -> None:
    manager = llvm.create_new_module_pass_manager()
    for name in passes:
        getattr(manager, f"add_{name}_pass")()
    manager.run(module, _pass_builder(module, arch))
